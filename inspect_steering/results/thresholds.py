"""The strength at which a measure reaches a level, from a few strengths that were tried."""

import math
from collections.abc import Mapping

from pydantic import BaseModel

from inspect_steering.scorers.statistics import Estimate


def _rounded(value: float | None, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


class Bracket(BaseModel):
    """A value between two bounds. Each is None where the strengths that were tried do not give it."""

    value: float | None
    low: float | None
    high: float | None

    def over(self, other: "Bracket") -> "Bracket":
        def ratio(above: float | None, below: float | None) -> float | None:
            return above / below if above and below else None

        return Bracket(
            value=ratio(self.value, other.value),
            low=ratio(self.low, other.high),
            high=ratio(self.high, other.low),
        )

    def __str__(self) -> str:
        if self.low and self.high:
            bounds = f"{_rounded(self.low, 3)} to {_rounded(self.high, 3)}"
        elif self.low or self.high:
            bounds = f"above {_rounded(self.low, 3)}" if self.low else f"below {_rounded(self.high, 3)}"
        else:
            bounds = "not bounded by these trials"
        return f"{_rounded(self.value, 2)} ({bounds})" if self.value else bounds


class Thresholds(BaseModel):
    """Strengths by their size, in the steering's own unit.

    Attributes:
        detection: Where detection, less false positives, reaches 50%.
        output: Where the steering starts to move the output.
        ratio: The first over the second.
    """

    detection: Bracket
    output: Bracket
    ratio: Bracket
    text: str


def crossing(curve: Mapping[float, Estimate], level: float) -> Bracket:
    """Where a curve over positive strengths first reaches `level`.

    The value is interpolated in log strength. The bounds are strengths that were tried, so they assume no shape
    but a rise: the last of those that are all surely below the level, and the first that is surely above it.
    """
    strengths = sorted(curve)
    surely_below = [
        each for at, each in enumerate(strengths) if all(curve[s].high < level for s in strengths[: at + 1])
    ]
    first = next((at for at, each in enumerate(strengths) if curve[each].value >= level), None)
    value = None
    if first:
        before, after = strengths[first - 1], strengths[first]
        share = (level - curve[before].value) / (curve[after].value - curve[before].value)
        value = math.exp((1 - share) * math.log(before) + share * math.log(after))
    return Bracket(
        value=value,
        low=max(surely_below, default=None),
        high=next((each for each in strengths if curve[each].low > level), None),
    )
