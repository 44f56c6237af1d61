"""An experiment's finding and its recommendation, in sentences."""

from collections.abc import Iterator, Sequence

from inspect_steering.report.experiment.effects import LEAST_CONTROLS, MOST_MISSING
from inspect_steering.report.experiment.schema import Dose, Effect, Outcome, ScoreResult
from inspect_steering.scorers.statistics import Estimate


def signed(change: Estimate) -> str:
    return f"{change.value:+.3g} ({change.low:+.3g} to {change.high:+.3g})"


def band(effect: Effect) -> str:
    changes = effect.controls.values()
    return f"{min(changes):+.3g} to {max(changes):+.3g}" if changes else "none"


def reason(finding: Outcome, scores: Sequence[ScoreResult], controls: int) -> str:
    if not scores:
        return "The task gave no score that can be compared."
    if finding == "no_effect":
        margins = ", ".join(f"{score.margin:.3g} for {score.name}" for score in scores)
        return f"At every multiple the change is bounded within the margin: {margins}."
    effects = sorted(
        ((score, effect) for score in scores for effect in score.effects if effect.finding == finding),
        key=lambda pair: (
            not pair[1].changed,
            not pair[1].missing,
            pair[1].multiple < 0,
            abs(pair[1].multiple),
        ),
    )
    score, effect = effects[0]
    lacking = (
        f"{effect.missing:,} samples have the score {score.name} only with the steering, or only without."
    )
    if effect.change is None or effect.missing > MOST_MISSING * (effect.change.n + effect.missing):
        return f"At multiple {effect.multiple:g}, {lacking}"
    stated = f"At multiple {effect.multiple:g}, {score.name} changes by {signed(effect.change)}"
    stated += f" from {score.unsteered:.3g}"
    if not effect.changed and effect.missing:
        return f"{stated}. A change is not ruled out: {lacking}"
    if not effect.changed:
        return (
            f"{stated}. No change is shown once the choice among multiples and scores is allowed for, and one of "
            f"{score.margin:.3g} is not ruled out. More samples would settle it."
        )
    if not controls:
        return f"{stated}, and there is no control to set that against."
    stated += f", and under {controls} control vectors by {band(effect)}."
    if finding == "specific":
        return f"{stated} No control stands out as far, at any multiple or on any score (p = {effect.p_value:.3f})."
    if finding == "not_specific":
        return f"{stated} So an unrelated vector can do as much."
    if controls < LEAST_CONTROLS:
        return f"{stated} That is beyond them, but they are too few to rule out chance."
    return f"{stated} That is beyond them, but a control stands out as far at another multiple or on another score."


def recommend(doses: Sequence[Dose]) -> tuple[float | None, str]:
    """The user's own sign goes first: the opposite one is another intervention."""
    ordered = sorted(doses, key=lambda dose: (dose.multiple < 0, abs(dose.multiple)))
    if best := next(
        (dose for dose in ordered if dose.finding == "specific" and not any(_faults(dose))), None
    ):
        opposite = " It steers the opposite way to your file, whose own sign has no such dose." * (
            best.multiple < 0
        )
        return best.multiple, (
            f"Use multiple {best.multiple:g} (strength {best.strength:g}): it is the least that is specific, "
            f"undamaged and unnoticed.{opposite}"
        )
    faults = [
        f" At {dose.multiple:g}, {' and '.join(_faults(dose))}."
        for dose in ordered
        if dose.finding == "specific"
    ]
    return None, "No dose is shown to be specific, undamaged and unnoticed." + (
        "".join(faults) or " None is specific."
    )


def _faults(dose: Dose) -> Iterator[str]:
    if dose.damaged != "no":
        yield "the model is damaged" if dose.damaged == "yes" else "damage is not ruled out"
    if dose.noticed != "no":
        yield "it notices" if dose.noticed == "yes" else "it may notice"
