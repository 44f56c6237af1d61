"""The sections of `steering_damage` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.damage.finding import is_damaged
from inspect_steering.evals.damage.quiet import quietest_section
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number, points
from inspect_steering.results.sections import Block, LabelledRun, Section
from inspect_steering.results.tables import Line, Table, cell
from inspect_steering.scorers.measures import MetricKey

LINES = [
    Line("Effect, nats", "effect", number),
    Line("Coherence lost, nats", "coherence_loss", number),
    Line("Added repetition", "added_repetition", number),
    Line("Accuracy on easy questions", "accuracy_change", points),
]


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    if len(runs) > 1:
        yield quietest_section(runs, margins)
    yield Section("Damage", [Block(each.label, each.finding, _table(each, margins)) for each in runs])


def _table(labelled: LabelledRun, margins: Margins) -> Table:
    rows = [
        [
            f"{at:g}",
            *(
                cell(labelled.metrics.get(str(MetricKey(line.metric, strength=at))), line.style)
                for line in LINES
            ),
            is_damaged(labelled.run, at, margins),
        ]
        for at in sorted(labelled.run.metadata.plan.strengths)
    ]
    return Table(["Strength", *(line.title for line in LINES), "Damaged"], rows)
