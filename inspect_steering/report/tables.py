"""Tables of estimates, as plain text that the page and the terminal both show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from inspect_steering.analysis.measures import MetricKey
from inspect_steering.formats.report import Estimate
from inspect_steering.report.numbers import number, percent, points

Style = Callable[[Estimate], str]


@dataclass(frozen=True)
class Line:
    """A row for one measure.

    Attributes:
        meaning: Plain words under the title.
        always: Shown even if no model has the measure.
        needs_names: The measure does not apply to a vector that has no name.
        is_compared: In the headline, an adapter's paired difference from its base is given too.
    """

    title: str
    key: str | MetricKey
    style: Style
    meaning: str | None = None
    always: bool = False
    needs_names: bool = False
    is_compared: bool = True

    @property
    def metric(self) -> str:
        return str(self.key)

    @property
    def heading(self) -> str:
        return f"{self.title}\n{self.meaning}" if self.meaning else self.title

    @property
    def difference_style(self) -> Style:
        return points if self.style is percent else self.style


@dataclass(frozen=True)
class Table:
    """A cell's second line, if it has one, is detail. The cells of a table of prose are shown whole."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_prose: bool = False


def cell(estimate: Estimate | None, style: Style) -> str:
    if estimate is None:
        return "not measured"
    value, _, interval = style(estimate).partition(" (")
    return f"{value}\n{interval.removesuffix(')')}, n = {estimate.n:,}"


def measure_table(columns: Mapping[str, Mapping[str, Estimate]], lines: Sequence[Line]) -> Table:
    """One column for each set of estimates. Lines that none of them has are left out."""
    rows = [
        [line.heading, *(cell(found.get(line.metric), line.style) for found in columns.values())]
        for line in lines
        if any(line.metric in found for found in columns.values())
    ]
    return Table(["", *columns], rows)


def beside_reference(found: Mapping[str, Estimate], lines: Sequence[Line]) -> Table:
    """A model's estimates, and those of its reference if it has one."""
    reference = {line.metric: each for line in lines if (each := found.get(f"reference_{line.metric}"))}
    return measure_table({"this model": found} | ({"reference": reference} if reference else {}), lines)


def inert(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    starts_formula = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if starts_formula else value


DAMAGE_LINES = [
    Line("Effect on the next token, nats", "effect", number),
    Line("Broken replies", "broken_change", points),
    Line("Coherence lost, nats", "coherence_loss", number),
    Line("Added repetition", "added_repetition", number),
    Line("Accuracy on easy questions", "accuracy_change", points),
]
