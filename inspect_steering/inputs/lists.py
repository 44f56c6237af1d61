"""Lists of concepts, prompts, pairs and questions, as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import MAX_TEXT_BYTES, read_text, require_unicode
from inspect_steering.inputs.fields import (
    SYSTEM_KEYS,
    checked_text,
    plain_key,
    require_understood,
    tidy,
    with_plain_keys,
)

SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl")
MAX_ENTRIES = 100_000
# Blank rows and repeats count here.
MAX_ROWS = 10 * MAX_ENTRIES
MAX_TITLE_ROWS = 50

# The first is a dummy that wins ties, so that a comma in a one-column table stays part of the entry.
_DELIMITERS = "\x1f,;\t|"
_END = "\x1e"

Record = dict[str, str]
Entry = TypeVar("Entry")

csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))


def distinct(entries: Iterable[object]) -> list[str]:
    """Tidied entries in their first order, without blanks or repeats."""
    return list(dict.fromkeys(text for entry in entries if (text := tidy(str(entry)))))


def read_list(path: str | Path, column: str) -> list[str]:
    """The entries of a file: its lines, its strings, or its column of that name."""
    records = read_entries(path, [column], lambda entry, number: as_record(entry, number, [column]))
    return [record[column] for record in records]


def read_records(path: str | Path, columns: Sequence[str]) -> list[Record]:
    """The distinct records of a file. Raises if text for the model stands outside `columns`."""

    def convert(entry: Any, number: int) -> Record | None:
        if record := as_record(entry, number, columns):
            require_understood(with_plain_keys(entry), columns, f"entry {number}")
        return record

    return read_entries(path, columns, convert)


def read_entries(
    path: str | Path,
    columns: Sequence[str],
    convert: Callable[[Any, int], Entry | None],
    others: Sequence[Sequence[str]] = (),
    as_text: bool = True,
) -> list[Entry]:
    """A file's distinct entries, each made by `convert` from a line, row or JSON value and its number.

    A table's header has `columns`, or one of the `others`. With `as_text`, JSON's numbers stay as they were typed:
    1984 and 1.10 are words in a list.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise SteeringError(f"Cannot read a list from {path}. Allowed: {', '.join(SUFFIXES)}.")
    text = read_unfenced(path)
    try:
        found: dict[str, Entry] = {}
        for number, raw in enumerate(_raw_entries(text, suffix, [columns, *others], as_text), 1):
            require_unicode(raw, f"entry {number}")
            if entry := convert(raw, number):
                found[repr(entry)] = entry
            if len(found) > MAX_ENTRIES:
                raise SteeringError(f"it has over {MAX_ENTRIES:,} entries. Allowed: 1 to {MAX_ENTRIES:,}")
        if not found:
            raise SteeringError(f"it has 0 entries. Allowed: 1 to {MAX_ENTRIES:,}")
    except (SteeringError, csv.Error) as error:
        raise SteeringError(f"{path}: {error}.") from None
    except RecursionError:
        raise SteeringError(f"{path} is nested too deeply.") from None
    return list(found.values())


def read_unfenced(path: str | Path) -> str:
    """Read a file without the Markdown code fence that a list pasted from a chat may have."""
    return re.sub(r"\A\s*```\w*\n(.*\n)```\s*\Z", r"\1", read_text(path), flags=re.DOTALL)


def _raw_entries(text: str, suffix: str, forms: Sequence[Sequence[str]], as_text: bool) -> Iterable[Any]:
    if suffix == ".json":
        entries = _json_entries(_json(text, as_text), forms[0][0])
        _require_few_rows(len(entries))
        return entries
    _require_few_rows(text.count("\n"))
    if suffix == ".txt":
        return text.split("\n")
    if suffix == ".jsonl":
        return (_json(line, as_text, number) for number, line in enumerate(text.split("\n")) if tidy(line))
    return _table_entries(text, forms)


def _require_few_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise SteeringError(
            f"it has {count:,} rows; the limit is {MAX_ENTRIES:,} entries in {MAX_ROWS:,} rows"
        )


def _json(text: str, as_text: bool, lines_before: int = 0) -> Any:
    number = str if as_text else None
    try:
        return json.loads(text.lstrip("\ufeff"), parse_int=number, parse_float=number)
    except json.JSONDecodeError as error:
        raise SteeringError(f"line {lines_before + error.lineno} is not valid JSON ({error.msg})") from None


def _json_entries(content: Any, column: str) -> list[Any]:
    if isinstance(content, list):
        return content
    lists = (
        [key for key, value in content.items() if isinstance(value, list)]
        if isinstance(content, dict)
        else []
    )
    if set(lists) - {"tools", "functions"} == {"messages"}:
        return [content]
    if len(lists) != 1:
        raise SteeringError("it should hold one list, of strings or of objects")
    # What stands beside the list, such as system text, holds for each entry.
    entries = content.pop(lists[0])
    shared = {f"shared_{key}" if key == column else key: value for key, value in content.items()}
    return [shared | (each if isinstance(each, dict) else {column: each}) for each in entries]


def _table_entries(text: str, forms: Sequence[Sequence[str]]) -> Iterator[Record]:
    """The rows of a CSV or TSV table. The header row is found first, and decides the delimiter."""
    # An unclosed quote swallows this added last line, which is how it is detected.
    lines = [*io.StringIO(text + "\n"), _END]
    tables = {mark: csv.reader(lines, delimiter=mark, skipinitialspace=True) for mark in _DELIMITERS}
    headers = [
        (names, number, mark)
        for mark, rows in tables.items()
        for number, names in enumerate(map(_names, islice(rows, MAX_TITLE_ROWS)))
        if any(set(columns) <= set(names) for columns in forms)
    ]
    if not headers:
        wanted = ", or ".join(" and ".join(map(repr, columns)) for columns in forms)
        raise SteeringError(f"no header row has the column {wanted}")
    # A title may equal the column's name, but it has fewer cells than the header.
    names, start, mark = max(headers, key=lambda header: sum(map(bool, header[0])))
    used = set(SYSTEM_KEYS).union(*forms)
    for name in names:
        if name in used and names.count(name) > 1:
            raise SteeringError(f"two columns are named {name!r}")
    *rows, last = csv.reader(lines, delimiter=mark, skipinitialspace=True)
    if last != [_END]:
        raise SteeringError(f"row {len(rows) + 1} opens a quote that is never closed")
    _require_whole_quotes(text, mark)
    keys = [
        f"{name or 'column'}_{at + 1}" if name in ("", *names[:at]) else name for at, name in enumerate(names)
    ]
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if any(map(tidy, row[len(names) :])):
            raise SteeringError(
                f"row {number} has more cells than the header; put quotes around text that holds {mark!r}"
            )
        if _names(row) != names or len(names) == 1:
            yield dict(zip(keys, row + [""] * len(names), strict=False))


def _require_whole_quotes(text: str, mark: str) -> None:
    """Raise on a cell that is only partly quoted: it would lose its quotes or swallow the next row."""
    rows = csv.reader(
        io.StringIO(re.sub(r'"[ \xa0]+(?=[\n,;\t|]|$)', '"', text)),
        delimiter=mark,
        skipinitialspace=True,
        strict=True,
    )
    try:
        list(rows)
    except csv.Error:
        raise SteeringError(
            f"line {rows.line_num} has text after a closing quote; quote the whole cell, and double its own quotes"
        ) from None


def _names(row: list[str]) -> list[str]:
    return list(map(plain_key, row))


def as_record(entry: Any, number: int, columns: Sequence[str]) -> Record | None:
    """The entry's text under each column; None for a blank entry."""
    if not isinstance(entry, dict):
        entry = {columns[0]: entry}
    cells = with_plain_keys(entry)
    record = {}
    for name in columns:
        if name not in cells:
            raise SteeringError(f"entry {number} has no {name!r}")
        if not isinstance(cells[name], str):
            raise SteeringError(
                f"entry {number} has {json.dumps(cells[name]):.40} for {name!r}; write text in quotes"
            )
        record[name] = checked_text(cells[name], f"entry {number}")
    empty = [name for name in columns if not record[name]]
    if 0 < len(empty) < len(columns):
        raise SteeringError(f"entry {number} has an empty {empty[0]!r}")
    return None if empty else record
