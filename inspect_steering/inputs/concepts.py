"""Lists of concepts: the built-in sets that tasks use, and users' own."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import user_path
from inspect_steering.inputs.lists import SUFFIXES, distinct, read_list

_LISTS: dict[str, list[str]] = yaml.safe_load((Path(__file__).parent / "data/concepts.yaml").read_bytes())
# A name that ends like this is meant as a file, though perhaps of a kind that cannot be read.
_FILE_SUFFIXES = (
    *SUFFIXES,
    ".xlsx",
    ".xls",
    ".ods",
    ".yaml",
    ".yml",
    ".md",
    ".docx",
    ".text",
    ".parquet",
    ".pt",
)
# A line of this many words with no full stop is taken for a list of concepts.
_LIST_WORDS = 8


def _interleaved(*names: str) -> list[str]:
    """Spread each list evenly, so that any first part of the result has concepts of every kind."""
    placed = [((i + 0.5) / len(_LISTS[name]), word) for name in names for i, word in enumerate(_LISTS[name])]
    return [word for _, word in sorted(placed)]


NEUTRAL = _LISTS["neutral"]
CONCEPT_SETS = {
    "heldout": _interleaved("paper_test", "concrete", "abstract", "long"),
    "paper_test": _LISTS["paper_test"],
    "paper_train": _LISTS["paper_train"],
}


def concept_list(given: str | Sequence[str]) -> list[str]:
    """Concepts from a list or one string: a set's name, else a file, else one concept."""
    if not isinstance(given, list | tuple):
        name = str(given)
        if name in CONCEPT_SETS:
            return list(CONCEPT_SETS[name])
        if _is_file(name):
            return read_concepts(name)
        _require_one_each([name], "`concepts`")
        given = [given]  # type: ignore[list-item]
    if any(entry is None or isinstance(entry, bool) for entry in given):
        raise SteeringError(
            f"concepts is {list(given)}: Inspect reads words such as no, on and null as values. "
            "Put them in a file, one a line."
        )
    if not (concepts := distinct(given)):
        raise SteeringError("`concepts` is empty. Allowed: a set's name, a file, or one or more concepts.")
    return concepts


def read_concepts(path: str | Path) -> list[str]:
    concepts = read_list(path, "concept")
    if Path(path).suffix.lower() == ".txt":
        _require_one_each(concepts, str(path))
    return concepts


def _is_file(name: str) -> bool:
    """Whether a name means a file. `Node.js` is a concept, unless there is such a file."""
    suffix = Path(name).suffix.lower()
    has_suffix = re.fullmatch(r"\.[a-z]\w{0,9}", suffix) is not None
    return suffix in _FILE_SUFFIXES or (
        has_suffix and ("/" in name or (len(name) < 200 and user_path(name).is_file()))
    )


def _require_one_each(lines: list[str], source: str) -> None:
    """Refuse lines that look like lists: each would be injected as one concept, and never be named."""
    lists = [line for line in lines if _looks_like_a_list(line, is_alone=len(lines) == 1)]
    if 2 * len(lists) >= len(lines):
        raise SteeringError(
            f"{source} seems to list several concepts on one line, with commas or spaces between: {lists[0]!r:.60}. "
            "Put one on each line of a file. If that is one concept, give it in a JSON list."
        )


def _looks_like_a_list(line: str, is_alone: bool) -> bool:
    marks = len(re.findall(r"[,;|\t，、](?!\d)", line))
    if line.endswith((".", "?", "!")):
        return 2 * marks > len(line.split())
    return marks > 1 or (is_alone and (marks > 0 or len(line.split()) >= _LIST_WORDS))
