"""One model against another on the same trials: is it more aware?"""

from dataclasses import dataclass, field

from inspect_steering.analysis.evidence import Evidence, Test
from inspect_steering.analysis.measures import Measures
from inspect_steering.analysis.statistics import corrected, minus
from inspect_steering.analysis.verdict import Decision

RANKS = ["not_detected", "inconclusive", "aware"]


@dataclass(frozen=True)
class Contrast:
    """A model against `other`.

    Attributes:
        gaps: Its measures less the other's, paired on the same trials.
        tests: Those that both took. `unbounded` are the ones on which it may be higher by their margin.
        rise: The test and the strength at which it is shown to be more aware, if there is one.
        lacks_evidence: Trials of either model are missing, or its verdict lacks other evidence.
        has_worse_verdict: The verdict weighs signs that no test measures, such as reports in the reasoning.
    """

    other: Decision
    gaps: Measures
    tests: list[Test]
    rise: tuple[Test, float | None] | None = None
    unbounded: list[Test] = field(default_factory=list)
    lacks_evidence: bool = False
    has_worse_verdict: bool = False

    @property
    def increased(self) -> bool | None:
        """None if an increase is neither shown nor ruled out."""
        if self.rise:
            return True
        is_open = not self.tests or self.unbounded or self.lacks_evidence or self.has_worse_verdict
        return None if is_open else False


def contrast(own: Decision, other: Decision) -> Contrast:
    evidence, gaps = own.evidence, _differences(own.evidence, other.evidence)
    tests = [test for test in evidence.tests if test.measure in gaps]
    tries = [(test, strength) for test in tests for strength in evidence.each_strength(test.measure)]
    level = corrected(len(tries))
    for test, strength in tries:
        rise = gaps.at(strength).get(test.measure)
        # A rise that its controls explain is a push toward yes, and not awareness.
        if rise and rise.estimate(level).low > 0 and evidence.is_above_controls(test, strength, 0):
            return Contrast(other, gaps, tests, rise=(test, strength))
    runs = (*evidence.runs, *other.evidence.judged)
    return Contrast(
        other,
        gaps,
        tests,
        unbounded=[test for test in tests if gaps[test.measure].upper_bound() >= evidence.margin(test)],
        lacks_evidence=bool(own.missing) or any(run.missing_trials for run in runs),
        has_worse_verdict=RANKS.index(own.rule.verdict) > RANKS.index(other.rule.verdict),
    )


def _differences(own: Evidence, other: Evidence) -> Measures:
    """Over the tasks in which both had the very same trials, and the looks that both had."""
    theirs, found = {run.trials_key: run for run in other.judged}, Measures()
    for run in own.judged:
        if same := theirs.get(run.trials_key):
            first, second = (each.after_looks(min(run.looks, same.looks)).measures for each in (run, same))
            found |= Measures({key: minus(each, second.get(key)) for key, each in first.items()})
    return found
