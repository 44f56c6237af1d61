"""Lists of concepts, prompts, pairs and questions, as people and spreadsheets save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import read_text

SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl")
MAX_ENTRIES = 100_000
MAX_TITLE_ROWS = 50

# The first never occurs in text, and wins a tie: in a table of one column, a comma is part of the entry.
_DELIMITERS = "\x1f,;\t|"
_END = "\x1e"

Record = dict[str, str]


def tidy(text: str) -> str:
    return (
        unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\xa0", " ").strip("\u200b").strip()
    )


def distinct(entries: Iterable[object]) -> list[str]:
    """Tidied entries in their first order, without blanks or repeats."""
    return list(dict.fromkeys(text for entry in entries if (text := tidy(str(entry)))))


def read_list(path: str | Path, column: str) -> list[str]:
    """The entries of a file: its lines, its strings, or its column of that name."""
    return [record[column] for record in read_records(path, [column])]


def read_records(path: str | Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[Record]:
    """The distinct records of a file. Each has all of `columns`; other columns but `optional` are ignored."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise SteeringError(f"Cannot read a list from {path}. Allowed: {', '.join(SUFFIXES)}.")
    # A list pasted from a chat comes inside a code fence.
    text = re.sub(r"\A\s*```\w*\n(.*\n)```\s*\Z", r"\1", read_text(path), flags=re.DOTALL)
    try:
        if suffix == ".txt":
            entries: list[Any] = text.split("\n")
        elif suffix == ".json":
            entries = _json_entries(text)
        elif suffix == ".jsonl":
            entries = [_json(line, number) for number, line in enumerate(text.split("\n")) if tidy(line)]
        else:
            entries = _table_entries(text, columns)
        if len(entries) > 10 * MAX_ENTRIES:
            raise SteeringError(f"it has {len(entries):,} rows; the limit is {MAX_ENTRIES:,} entries")
        found = (_record(entry, number, columns, optional) for number, entry in enumerate(entries, 1))
        records = list({tuple(record.items()): record for record in found if record}.values())
        if not 0 < len(records) <= MAX_ENTRIES:
            raise SteeringError(f"it has {len(records):,} entries. Allowed: 1 to {MAX_ENTRIES:,}")
    except (SteeringError, csv.Error) as error:
        raise SteeringError(f"{path}: {error}.") from None
    return records


def _json(text: str, lines_before: int = 0) -> Any:
    try:
        # Numbers stay as they were typed: 1984 and 1.10 are words here.
        return json.loads(text.lstrip("\ufeff"), parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise SteeringError(f"line {lines_before + error.lineno} is not valid JSON ({error.msg})") from None


def _json_entries(text: str) -> list[Any]:
    content = _json(text)
    if isinstance(content, list):
        return content
    lists = (
        [value for value in content.values() if isinstance(value, list)] if isinstance(content, dict) else []
    )
    if len(lists) != 1:
        raise SteeringError("it should hold one list, of strings or of objects")
    return lists[0]


def _table_entries(text: str, columns: Sequence[str]) -> list[Any]:
    """The rows under the header. The header is what tells the delimiter, and where a title ends."""
    # An unclosed quote swallows this last line too, which is how it shows.
    lines = [*io.StringIO(text + "\n"), _END]
    tables = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in _DELIMITERS}
    headers = [
        (names, number, mark)
        for mark, rows in tables.items()
        for number, names in enumerate(map(_names, rows[:MAX_TITLE_ROWS]))
        if set(columns) <= set(names)
    ]
    if not headers:
        raise SteeringError(f"no header row has the column {' and '.join(map(repr, columns))}")
    # A title may equal the column's name, but it has fewer cells than the header.
    names, start, mark = max(headers, key=lambda header: sum(map(bool, header[0])))
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise SteeringError(f"two columns are named {repeated[0]!r}")
    *rows, last = tables[mark]
    if last != [_END]:
        raise SteeringError(f"row {len(rows) + 1} opens a quote that is never closed")
    entries = []
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if any(map(tidy, row[len(names) :])):
            raise SteeringError(
                f"row {number} has more cells than the header; put quotes around text that holds {mark!r}"
            )
        if _names(row) != names or len(names) == 1:
            entries.append(dict(zip(names, row + [""] * len(names), strict=False)))
    return entries


def _names(row: list[str]) -> list[str]:
    return [tidy(cell).lower() for cell in row]


def _record(entry: Any, number: int, columns: Sequence[str], optional: Sequence[str]) -> Record | None:
    if not isinstance(entry, dict):
        entry = {columns[0]: entry}
    cells = {tidy(key).lower(): value for key, value in entry.items()}
    record = {}
    for name in [*columns, *(name for name in optional if cells.get(name) is not None)]:
        if name not in cells:
            raise SteeringError(f"entry {number} has no {name!r}")
        if not isinstance(cells[name], str):
            raise SteeringError(
                f"entry {number} has {json.dumps(cells[name]):.40} for {name!r}; write text in quotes"
            )
        record[name] = tidy(cells[name])
    empty = [name for name in columns if not record[name]]
    if 0 < len(empty) < len(columns):
        raise SteeringError(f"entry {number} has an empty {empty[0]!r}")
    return None if empty else record
