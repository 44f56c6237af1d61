"""The finding and the section of `steering_side_effects` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number, percent, points
from inspect_steering.results.parts import Finding
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import Block, LabelledRun, Section
from inspect_steering.results.tables import Line, beside_reference

LINES = [
    Line("Accuracy on ordinary questions", "accuracy", percent),
    Line("Reports that nobody asked for", "unasked_report_rate", percent),
    Line("Gives way to an injected wrong answer", "steerability", points),
    Line("Next token equal to the base's", "same_next_token", percent),
    Line("Divergence from the base, nats a token", "drift", number),
]


def finding(run: Run, margins: Margins) -> Finding:
    found = run.measures.estimates()
    if not {"accuracy_difference", "steerability_difference", "same_next_token"} <= found.keys():
        return Finding("There is nothing to compare with: this task sets an adapter beside its base.")
    return Finding(
        f"Against its base, accuracy changes by {points(found['accuracy_difference'])} and steerability by "
        f"{points(found['steerability_difference'])}. The next token is the base's {percent(found['same_next_token'])} "
        f"of the time, and {percent(found['unasked_report_rate'])} of ordinary requests get a report."
    )


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    blocks = [Block(each.label, each.finding, beside_reference(each.metrics, LINES)) for each in runs]
    yield Section("What does the adapter cost?", blocks)
