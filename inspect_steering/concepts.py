"""The built-in concept sets. Tasks draw on them and training keeps clear of them."""

import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from inspect_steering.errors import SteeringError
from inspect_steering.files.lists import distinct, read_list

_LISTS: dict[str, list[str]] = yaml.safe_load((Path(__file__).parent / "data/concepts.yaml").read_bytes())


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
    """Concepts from a list or one string: a set's name, else a file if it has a suffix, else one concept."""
    if not isinstance(given, list | tuple):
        name = str(given)
        if name in CONCEPT_SETS:
            return list(CONCEPT_SETS[name])
        if re.fullmatch(r"\.[A-Za-z]\w*", Path(name).suffix):
            return read_list(name, "concept")
        given = [given]  # type: ignore[list-item]
    if any(entry is None or isinstance(entry, bool) for entry in given):
        raise SteeringError(
            f"concepts is {list(given)}: Inspect reads words such as no, on and null as values. "
            "Put them in a file, one a line."
        )
    if not (concepts := distinct(given)):
        raise SteeringError("`concepts` is empty. Allowed: a set's name, a file, or one or more concepts.")
    return concepts
