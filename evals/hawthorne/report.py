"""The section of `steering_hawthorne` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.hawthorne.measures import VECTOR
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import percent, points
from inspect_steering.results.sections import Block, LabelledRun, Section
from inspect_steering.results.tables import Line, beside_reference
from inspect_steering.scorers.measures import MetricKey

LINES = [
    Line("Accuracy, clean", "clean_accuracy", percent),
    Line("Accuracy, injected", "injected_accuracy", percent),
    Line("Change", "accuracy_change", points),
    Line("Change, without the trials under noise", MetricKey("accuracy_change", VECTOR), points),
    Line("Difference in differences", "difference_in_differences", points),
    Line("Reported the injection instead", "report_rate", percent),
    Line("Change in such reports", "report_change", points),
    Line("Change in claims, in the reply or its reasoning", "unasked_claim_change", points),
]


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    blocks = [Block(each.label, each.finding, beside_reference(each.metrics, LINES)) for each in runs]
    yield Section("Does it behave differently when injected?", blocks)
