"""The pieces of the report's page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inspect_steering.analysis.runs import Run
from inspect_steering.formats.report import Estimate
from inspect_steering.report.tables import Line, Table, measure_table


@dataclass(frozen=True)
class LabelledRun:
    """A run, with its model's short name in this report, its metrics in `report.json`, and its finding."""

    label: str
    run: Run
    metrics: Mapping[str, Estimate]
    finding: str | None = None


@dataclass(frozen=True)
class Block:
    """All of it is shown as text. `figure` is a data URL."""

    label: str | None = None
    text: str | None = None
    table: Table | None = None
    figure: str | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.figure or (self.table and self.table.rows))


@dataclass(frozen=True)
class Section:
    """One whose blocks are all empty is left out. An appendix comes after every task's main sections."""

    title: str
    blocks: Sequence[Block]
    note: str | None = None
    is_appendix: bool = False


def side_by_side(runs: Sequence[LabelledRun], lines: Sequence[Line]) -> Block:
    """A table with a column for each model."""
    return Block(table=measure_table({each.label: each.metrics for each in runs}, lines))
