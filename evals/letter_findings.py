"""What the findings of tasks that read letters have in common."""

from collections.abc import Mapping

from inspect_steering.analysis.measures import Measures
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.statistics import corrected
from inspect_steering.report.numbers import at_strength, percent

# Below this, the order of the letters says little of what the model would answer.
LEAST_LABEL_MASS = 0.1
TOO_FEW = "Not settled: there are too few concepts to confirm that"

# The strengths at which a finding holds, its opening words, and whether it counts as a report.
Candidate = tuple[list[float | None], str, bool]


def strengths_above(run: Run, thresholds: Mapping[str, float]) -> list[float | None]:
    """Where every measure is above its threshold, allowing for the choice among strengths. None is all pooled."""
    return _above(run, run.measures, thresholds)


def strengths_hinted(run: Run, thresholds: Mapping[str, float]) -> list[float | None]:
    """As `strengths_above`, but for these very concepts only. That needs far fewer of them."""
    return _above(run, run.analysis.measure(run.scored.assign(concept=None)), thresholds)


def _above(run: Run, measures: Measures, thresholds: Mapping[str, float]) -> list[float | None]:
    tried = [each for each in run.metadata.plan.strengths if each]
    looks: list[float | None] = [None, *tried] if len(tried) > 1 else [None]
    return [
        strength
        for strength in looks
        for found in [measures.at(strength)]
        if all(
            name in found and found[name].estimate(corrected(len(looks))).low > least
            for name, least in thresholds.items()
        )
    ]


def qualified(text: str, run: Run, strength: float | None) -> str:
    """The finding, led by a warning if trials are missing or the model seldom answers with a letter."""
    mass = run.measures.at(strength).get("label_mass")
    if mass and mass.value < LEAST_LABEL_MASS:
        text = (
            f"This means little, as the letters hold only {percent(mass.estimate())} of the "
            f"probability{at_strength(strength)}. {text}"
        )
    return f"Not settled: some trials are missing. {text}" if run.missing_trials else text
