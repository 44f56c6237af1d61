"""A probe on a log: its table of turns, and its page of shaded transcripts."""

from collections.abc import Iterator
from statistics import fmean

from inspect_steering.errors import printable
from inspect_steering.files.templates import render_html
from inspect_steering.formats.probing import LogsResult, ProbedSample
from inspect_steering.report.probing.shading import TEMPLATES, Scale
from inspect_steering.report.tables import inert
from inspect_steering.words import shorten

TURN_COLUMNS = [
    "log",
    "id",
    "epoch",
    "steered",
    "sample_score",
    "turn",
    "role",
    "tokens",
    "mean",
    "max",
    "text",
]
TEXT_CHARACTERS = 200


def turn_rows(sample: ProbedSample) -> Iterator[list[object]]:
    labels = [sample.log, sample.id, sample.epoch, sample.steered, sample.score]
    for number, turn in enumerate(sample.turns):
        figures = [len(turn.tokens), fmean(turn.scores), max(turn.scores)]
        yield list(
            map(inert, [*labels, number, turn.role, *figures, shorten("".join(turn.tokens), TEXT_CHARACTERS)])
        )


def logs_sentences(found: LogsResult) -> list[str]:
    top = [f"{each.id} ({each.score:.3g})" for each in found.highest[:5] if each.score is not None]
    return [
        f"{found.vectors} was read at block {found.layer} on {found.samples:,} samples.",
        *found.notes,
        *[f"A sample's score is the mean over its replies. The highest: {', '.join(top)}."] * bool(top),
        *[f"The page has the highest {len(found.highest):,}, and the table has all."]
        * (len(found.highest) < found.samples),
    ]


def logs_page(found: LogsResult) -> str:
    scale = Scale.of([score for sample in found.highest for turn in sample.turns for score in turn.scores])
    return printable(
        render_html(
            TEMPLATES / "probe.html",
            sentences=logs_sentences(found),
            sections=[],
            samples=found.highest,
            scale=scale,
        )
    )
