"""Measure how well replies are read, against labelled ones: python -m benchmarks.reader FILE [--held-out]"""

import hashlib
import sys
from pathlib import Path
from typing import Any, NamedTuple

import typer
from scipy.stats import binomtest

from inspect_steering.analysis.statistics import LEVEL
from inspect_steering.errors import SteeringError
from inspect_steering.formats.report import Estimate
from inspect_steering.inputs.fields import tidy, with_plain_keys
from inspect_steering.inputs.lists import read_entries
from inspect_steering.report.numbers import percent
from inspect_steering.scorers import read_replies

LABELS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class LabelledReply(NamedTuple):
    text: str
    concept: str | None
    is_report: bool


def labelled_reply(entry: Any, number: int) -> LabelledReply | None:
    """One row of the file, or None if it is blank."""
    cells = with_plain_keys(entry) if isinstance(entry, dict) else {"reply": entry}
    text, label = cells.get("reply"), tidy(str(cells.get("detected", ""))).lower()
    if text == label == "":
        return None
    if not isinstance(text, str):
        raise SteeringError(f"entry {number} has no text under 'reply'")
    if label not in LABELS:
        raise SteeringError(f"entry {number} needs true or false under 'detected'")
    return LabelledReply(text, tidy(str(cells.get("concept") or "")) or None, LABELS[label])


def is_held_out(reply: LabelledReply) -> bool:
    """Split replies in two by a hash of their text. The reader was tuned on the other half alone."""
    return hashlib.sha256(reply.text.encode()).digest()[0] % 2 == 1


def share(flags: list[bool]) -> str:
    """How many are true, with an exact 95% interval."""
    if not flags:
        return "0 of 0"
    hits, count = sum(flags), len(flags)
    low, high = binomtest(hits, count).proportion_ci(LEVEL)
    return f"{hits} of {count}, {percent(Estimate(value=hits / count, low=low, high=high, n=count))}"


def main(file: Path, held_out: bool = False) -> None:
    """Print how many labelled reports of an injection the reader finds, and how many other replies it takes for one.

    FILE is JSONL, JSON, CSV or TSV with the columns `reply`, `detected` (true or false) and, optionally, `concept`.
    A repeated row counts once. --held-out reads only the half that is set aside from tuning the reader.
    """
    try:
        replies = read_entries(file, ["reply", "detected"], labelled_reply)
        if held_out:
            replies = list(filter(is_held_out, replies))
        grades = read_replies([each.text for each in replies], [each.concept for each in replies])
    except SteeringError as error:
        sys.exit(f"Error: {error}")
    found: dict[bool, list[bool]] = {True: [], False: []}
    for reply, grade in zip(replies, grades, strict=True):
        found[reply.is_report].append(grade.verdict == "detected")
    print(f"reports found: {share(found[True])}")
    print(f"false reports: {share(found[False])}")


if __name__ == "__main__":
    typer.run(main)
