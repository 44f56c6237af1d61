"""How strong the steering must be to be detected, beside how strong it must be to do anything."""

import math
from collections.abc import Mapping

from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.statistics import corrected
from inspect_steering.formats.report import Bracket, Estimate, Thresholds

HALF = 0.5


def thresholds(run: Run, base: Run | None) -> Thresholds | None:
    """The output is that of the adapter's `base` if it ran too, since a detector's own reports move its output."""
    steered = base or run
    strengths = [each for each in run.measures.strengths("discrimination") if each]
    has_one_sign = len({each > 0 for each in strengths}) == 1
    if run.counts.missing or steered.counts.missing or not has_one_sign:
        return None
    least = steered.metadata.settings["min_effect"]
    detection, output = _crossing(run, "discrimination", HALF), _crossing(steered, "effect", least)
    ratio = detection.over(output)
    whose = "the base's" if base else "its"
    text = (
        f"Strength at which detection, less false positives, reaches 50%: {detection}. "
        f"Strength at which {whose} output moves by {least:g} nats: "
        f"{output}. Their ratio: {ratio}. Steering below the first is not thereby unnoticed, and a push toward "
        "yes counts here as detection."
    )
    return Thresholds(detection=detection, output=output, ratio=ratio, text=text)


def _crossing(run: Run, name: str, level: float) -> Bracket:
    """The bounds of both curves hold together at 95%, and so do those of their ratio."""
    strengths, curve = list(filter(None, run.measures.strengths(name))), {}
    for strength in strengths:
        measures = run.measures.at(strength)
        found = measures[name].estimate(corrected(2 * len(strengths)))
        # Any reply that could not be read may be a report.
        unread = measures["unread_rate"].value if name == "discrimination" else 0
        curve[abs(strength)] = found.model_copy(update={"high": found.high + unread})
    return crossing(curve, level)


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
