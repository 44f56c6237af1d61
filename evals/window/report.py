"""The section of `steering_window` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.window.finding import MEASURES, outcomes
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import Block, LabelledRun, Section
from inspect_steering.results.tables import Table, cell

HEADER = [
    *("Strength", "Effect, nats", "Coherence lost, nats", "Added repetition", "Discrimination"),
    *("Moves the output", "Coherent", "Reported"),
]


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    blocks = [Block(each.label, each.finding, _table(each.run, margins)) for each in runs]
    yield Section("Is there a strength that moves the output and goes unnoticed?", blocks)


def _table(run: Run, margins: Margins) -> Table:
    rows = [
        [
            f"{strength:g}",
            *(cell(run.measures.at(strength)[name].estimate(), number) for name in MEASURES),
            "yes" if outcome.moves_output else "no",
            "yes" if outcome.is_coherent else "no",
            outcome.reported,
        ]
        for strength, outcome in outcomes(run, margins).items()
    ]
    return Table(HEADER, rows)
