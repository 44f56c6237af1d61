"""The sections of `steering_in_context` in the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspect_steering.evals.detection import report as detection
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number, points
from inspect_steering.results.sections import LabelledRun, Section, side_by_side
from inspect_steering.results.tables import Line

HEADLINE = [
    Line(
        "Discrimination after the steering", "after_discrimination", number, "only its cached state can tell"
    ),
]
LINES = [
    Line("While it is steered", "discrimination", number),
    Line("After the steering has stopped", "after_discrimination", number),
    Line("The push toward yes that is left then", "after_yes_push", points),
    Line("From its own steered words", "own_words_discrimination", number),
]


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "Discrimination in your conversations",
        [side_by_side(runs, LINES)],
        "In the first rows, clean and steered trials have the very same text. In the last, the model reads a reply "
        "that it wrote under steering, as anyone could, so that row is no part of the verdict.",
    )
    for section in detection.own_sections(runs):
        yield replace(section, title=f"{section.title}, in your conversations")
