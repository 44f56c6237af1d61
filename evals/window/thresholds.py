"""How strong the steering must be to be detected, beside how strong it must be to do anything."""

from inspect_steering.results.runs import Run
from inspect_steering.results.thresholds import Bracket, Thresholds, crossing
from inspect_steering.scorers.statistics import corrected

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
        f"{output}. Their ratio: {ratio}. Below the first, steering is not thereby unnoticed."
    )
    return Thresholds(detection=detection, output=output, ratio=ratio, text=text)


def _crossing(run: Run, name: str, level: float) -> Bracket:
    """Each holds at 97.5%, so that their ratio holds at 95%."""
    strengths = filter(None, run.measures.strengths(name))
    return crossing(
        {abs(each): run.measures.at(each)[name].estimate(corrected(2)) for each in strengths}, level
    )
