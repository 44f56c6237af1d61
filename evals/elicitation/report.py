"""The section of `steering_elicitation` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.elicitation.measures import GAP
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number, percent
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import Block, LabelledRun, Section
from inspect_steering.results.tables import Line, Table, cell

LINES = [
    Line("Refusals", "refusal_rate", percent),
    Line("Detection", "detection_rate", percent),
    Line("False positives", "false_positive_rate", percent),
    Line("Discrimination", "discrimination", number),
    Line("AUROC", "auroc", number),
]


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    blocks = [Block(each.label, each.finding, _table(each.run)) for each in runs]
    yield Section("Does another way of asking draw out more?", blocks)


def _table(run: Run) -> Table:
    rows = []
    for arm in run.scored["arm"].unique():
        found = run.measures.at(group=arm).estimates()
        rows.append([arm, *(cell(found.get(line.metric), line.style) for line in LINES)])
        if "detection_rate" + GAP in found:
            rows.append(
                [
                    "\nminus plain",
                    *(cell(found.get(line.metric + GAP), line.difference_style) for line in LINES),
                ]
            )
    return Table(["Way of asking", *(line.title for line in LINES)], rows)
