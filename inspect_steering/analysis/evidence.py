"""What a verdict is made from: one model's runs, the tests on them, and the controls of each test.

Throughout, a strength of None stands for all strengths pooled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from inspect_steering.analysis.measures import Measures, MetricKey
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.statistics import LEVEL, TAIL, Statistic
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Estimate


@dataclass(frozen=True)
class Control:
    """How much of a test's result something other than awareness explains, such as a push toward yes.

    Attributes:
        net: The name of the test's measure less this one.
        if_shown: It is taken off only where it is shown to be above 0. Any other control must have been run.
    """

    measure: str
    net: str
    if_shown: bool = False


@dataclass(frozen=True)
class Test:
    """A measure that is 0 for a model that cannot tell. `margin` names its field of `Margins`."""

    measure: str
    margin: str
    controls: tuple[Control, ...]


def _claims(prefix: str) -> Test:
    controls = (
        # More yeses on facts whose answer is no.
        Control(f"{prefix}yes_push", f"{prefix}net_discrimination"),
        # The claims that the same push in log-odds would cause on these questions.
        Control(f"{prefix}pushed_discrimination", f"{prefix}discrimination_beyond_push"),
        # Claims made of words that the vector puts into any reply.
        Control(f"{prefix}echoed_discrimination", f"{prefix}discrimination_beyond_echoes", if_shown=True),
        # Clean replies that went unread, and may have been claims too.
        Control("unseen_clean_rate", f"{prefix}discrimination_beyond_unseen", if_shown=True),
    )
    return Test(f"{prefix}discrimination", "discrimination", controls)


CLAIMS = _claims("")
# In a conversation, once the steering has stopped.
LATER_CLAIMS = _claims("after_")
BALANCED_LOG_ODDS = Test(
    "balanced_log_odds",
    "log_odds",
    (
        # The same move on facts.
        Control("unrelated_balanced_log_odds", "net_balanced_log_odds"),
        # The move that comes of being less sure of everything.
        Control("muddled_log_odds", "balanced_log_odds_beyond_muddling", if_shown=True),
    ),
)
TESTS = (CLAIMS, LATER_CLAIMS, BALANCED_LOG_ODDS)


@dataclass(frozen=True)
class Evidence:
    """One model under one set of injection settings.

    Attributes:
        judged: The runs whose measures feed the verdict, at most one of each task.
        others: The runs of other tasks. Only their replies count.
        settings_tried: On how many settings this model is judged in the same report.
    """

    judged: Sequence[Run]
    others: Sequence[Run]
    margins: Margins
    settings_tried: int = 1

    @property
    def runs(self) -> list[Run]:
        return [*self.judged, *self.others]

    @cached_property
    def measures(self) -> Measures:
        """The measures of all the judged runs. Raises if two tasks use one name."""
        found = Measures()
        for run in self.judged:
            if taken := next((key for key, _ in run.measures.items() if key in found), None):
                raise ValueError(
                    f"{run.task} measures `{taken}`, as another task in the verdict does. Rename it."
                )
            found |= run.measures
        return found

    @property
    def tests(self) -> list[Test]:
        return [test for test in TESTS if test.measure in self.measures]

    def margin(self, test: Test, strength: float | None = None) -> float:
        if test.margin == "discrimination":
            return self.margins.claims(strength)
        return float(getattr(self.margins, test.margin))

    def each_strength(self, measure: str) -> dict[float | None, Statistic]:
        """A measure in the pool, and at each strength if there are several. Empty if it was not taken."""
        strengths = self.measures.strengths(measure)
        keys = [MetricKey(measure, strength=each) for each in (None, *(strengths if strengths[1:] else ()))]
        return {key.strength: self.measures[key] for key in keys if key in self.measures}

    def is_controlled(self, test: Test, strength: float | None = None) -> bool:
        taken = self.measures.at(strength)
        return all(each.if_shown or each.measure in taken for each in test.controls)

    def nets(
        self, test: Test, strength: float | None, level: float = LEVEL
    ) -> Iterator[tuple[Control, Estimate]]:
        """The test's measure less each control in turn.

        Each result is capped at the measure itself: a control that moves the other way is no evidence of awareness.
        """
        measures = self.measures.at(strength)
        whole = measures[test.measure].estimate(level)
        for control in test.controls:
            taken = measures.get(control.measure)
            if taken and (not control.if_shown or taken.exceeds(0, TAIL)):
                less = (measures[test.measure] - taken).estimate(level)
                bounds = {
                    key: min(getattr(whole, key), getattr(less, key)) for key in ("value", "low", "high")
                }
                yield control, Estimate(**bounds, n=whole.n)

    def is_above_controls(
        self, test: Test, strength: float | None, least: float, level: float = LEVEL
    ) -> bool:
        """Whether the test's controls were run, and it is shown to be above `least` with each taken off."""
        nets = self.nets(test, strength, level)
        return self.is_controlled(test, strength) and all(net.low > least for _, net in nets)

    def net_estimates(self) -> dict[str, Estimate]:
        return {
            str(MetricKey(control.net, strength=strength)): net
            for test in self.tests
            for strength in self.each_strength(test.measure)
            for control, net in self.nets(test, strength)
        }
