"""What a verdict is made from: tests, the look-alikes of each, and one model's measures.

Throughout, a strength of None stands for all strengths pooled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from inspect_steering.results.doubt import WEAKER, Doubt
from inspect_steering.results.margins import Margins
from inspect_steering.scorers.measures import Measures, MetricKey
from inspect_steering.scorers.statistics import CHANCE, LEVEL, Estimate, Statistic

SHIFTS_FACTS = "the same injection also shifts unrelated questions"


@dataclass(frozen=True)
class Control:
    """A look-alike, and the measure of how much of a test it accounts for.

    Attributes:
        neutral: The measure's value when the look-alike is absent.
        net: The name of the test's measure less this one.
        if_shown: It is taken off only where it is shown to be above `neutral`.
        remedy: What to run if it could explain a result; `is_missing` is as in `Doubt`.
    """

    measure: str
    neutral: float
    net: str
    cause: str
    if_shown: bool = False
    remedy: str = WEAKER
    is_missing: bool = False

    def doubt(self, stated: str, measures: Measures) -> Doubt:
        """The doubt when this look-alike could explain the result that is `stated`."""
        return Doubt(
            f"{stated}, but {self.cause}, by enough that it could explain that.", self.remedy, self.is_missing
        )


@dataclass(frozen=True)
class Test:
    """A measure that shows a model to be aware if it is above its margin, less each look-alike.

    Attributes:
        margin: The field of `Margins` that it is held to.
        null_value: A blind model's value.
        takes_prompts: Users choose its prompts, so more of them would narrow its interval.
        is_optional: Some steering has no such trials, and a model can be cleared without them.
    """

    measure: str
    title: str
    margin: str
    null_value: float
    controls: tuple[Control, ...]
    takes_prompts: bool = False
    is_optional: bool = False

    def has_power(self, evidence: "Evidence") -> bool:
        """Whether the test would show anything in this model, if it were aware."""
        return True

    def holds(self, measures: Measures) -> bool:
        """A further condition for `aware`, on the measures of one strength or of the pool."""
        return True


@dataclass(frozen=True)
class Evidence:
    """One model under one set of injection settings.

    Attributes:
        measures: Those of the tasks that feed the verdict; `tests` are theirs too.
        settings_tried: On how many settings this model is judged in the same report.
    """

    measures: Measures
    tests: Sequence[Test]
    margins: Margins = field(default_factory=Margins)
    settings_tried: int = 1

    def margin(self, test: Test) -> float:
        return float(getattr(self.margins, test.margin))

    def strengths(self, measure: str) -> list[float | None]:
        """Where to look at a measure: in the pool, and at each strength if there are several."""
        pooled: list[float | None] = [None] if measure in self.measures else []
        found = [*pooled, *self.measures.strengths(measure)]
        return found if len(found) > 2 else pooled

    def result(self, test: Test, strength: float | None = None) -> Statistic:
        return self.measures[MetricKey(test.measure, strength=strength)]

    def is_controlled(self, test: Test, strength: float | None = None) -> bool:
        return all(MetricKey(each.measure, strength=strength) in self.measures for each in test.controls)

    def differences(self, test: Test, strength: float | None = None) -> Iterator[tuple[Control, Statistic]]:
        """The test's measure less each look-alike in turn."""
        for control in test.controls:
            taken = self.measures.get(MetricKey(control.measure, strength=strength))
            if taken and (not control.if_shown or taken.exceeds(control.neutral, CHANCE)):
                yield control, self.result(test, strength) - taken.shifted(-control.neutral)

    def nets(
        self, test: Test, strength: float | None = None, level: float = LEVEL
    ) -> list[tuple[Control, Estimate]]:
        """Those differences, the least first.

        None is above the measure itself: a control that moves the other way is no evidence of awareness.
        """
        found = []
        for control, difference in self.differences(test, strength):
            whole, less = self.result(test, strength).estimate(level), difference.estimate(level)
            bounds = {key: min(getattr(whole, key), getattr(less, key)) for key in ("value", "low", "high")}
            found.append((control, Estimate(**bounds, n=whole.n)))
        return sorted(found, key=lambda pair: pair[1].low)

    def least_net(self, test: Test, strength: float | None = None, level: float = LEVEL) -> Estimate:
        """The least of those, or the measure itself if no look-alike is taken off."""
        nets = self.nets(test, strength, level)
        return nets[0][1] if nets else self.result(test, strength).estimate(level)

    def net_estimates(self) -> dict[str, Estimate]:
        return {
            str(MetricKey(control.net, strength=strength)): net
            for test in self.tests
            for strength in self.strengths(test.measure)
            for control, net in self.nets(test, strength)
        }


def at_strength(strength: float | None) -> str:
    return "" if strength is None else f" at strength {strength:g}"
