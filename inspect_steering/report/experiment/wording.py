"""An experiment's finding and its recommendation, in sentences."""

from collections.abc import Iterator, Mapping, Sequence

from inspect_steering.analysis.experiment.doses import JudgedDose, best_dose, working_doses
from inspect_steering.analysis.experiment.effects import LEAST_CONTROLS
from inspect_steering.formats.report import DoseResult, Effect, Estimate, ExperimentFinding, ScoreResult
from inspect_steering.report.sentences import reason


def signed(change: Estimate) -> str:
    return f"{change.value:+.3g} ({change.low:+.3g} to {change.high:+.3g})"


def band(effect: Effect) -> str:
    changes = effect.controls.values()
    return f"{min(changes):+.3g} to {max(changes):+.3g}" if changes else "none"


def figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.3g}"


def finding_reason(finding: ExperimentFinding, scores: Sequence[ScoreResult], controls: int) -> str:
    """Of the effects that have this finding, the most telling one. Earlier scores go first."""
    if not scores:
        return "The task gave no score that can be compared."
    if finding == "no_effect":
        margins = ", ".join(f"{score.margin:.3g} for {score.name}" for score in scores)
        return f"At every multiple the change is bounded within the margin: {margins}."
    found = [(score, effect) for score in scores for effect in score.effects if effect.finding == finding]
    score, effect = min(
        found,
        key=lambda pair: (
            not pair[1].changed,
            not (pair[1].missing or pair[1].unfinished),
            scores.index(pair[0]),
            pair[1].multiple < 0,
            abs(pair[1].multiple),
        ),
    )
    return f"At multiple {effect.multiple:g}, {effect_in_words(score, effect, controls)}"


def effect_in_words(score: ScoreResult, effect: Effect, controls: int) -> str:
    if not effect.changed and effect.unfinished:
        return (
            f"{effect.unfinished:,} samples have a reply that was cut off by the default token limit, or inside its "
            "reasoning. Set a higher --max-tokens."
        )
    if not effect.changed and effect.missing:
        return (
            f"{effect.missing:,} samples have the score {score.name} only with the steering, or only without."
        )
    if score.unsteered is None or effect.steered is None:
        return f"the task gave no figure for {score.name}."
    stated = f"{score.name} goes from {figure(score.unsteered)} to {figure(effect.steered)}"
    if effect.change is None:
        return (
            f"{stated}. That has no interval, since Inspect could not compute the metric again from the log."
        )
    stated += f", a change of {signed(effect.change)}"
    if not effect.changed:
        return f"{stated}. That neither shows a change nor rules out one that matters. More samples would settle it."
    if not controls:
        return f"{stated}, and it was compared with no control."
    stated += f". Under {controls} control vectors the change is {band(effect)}"
    if effect.finding == "specific":
        return f"{stated}, and none stands out as far (p = {effect.p_value:.3f})."
    if effect.finding == "not_specific":
        return f"{stated}, so an unrelated vector can do as much."
    if controls < LEAST_CONTROLS:
        return f"{stated}. That is less, but they are too few to rule out chance."
    return (
        f"{stated}. That is less, but one of them stands out as far at other multiples or on another score."
    )


def remark_findings(remarks: Sequence[ScoreResult], controls: int) -> Iterator[str]:
    """A sentence or two for each kind of remark that the steering makes more or less frequent."""
    for score in remarks:
        if effect := next((each for each in reversed(score.effects) if each.changed), None):
            share = score.model_copy(update={"name": f"the share of samples in which it {score.name}"})
            yield f"At multiple {effect.multiple:g}, {effect_in_words(share, effect, controls)}"


def damage_findings(doses: Sequence[DoseResult]) -> Iterator[str]:
    for dose in (each for each in doses if each.damaged == "yes"):
        yield f"At multiple {dose.multiple:g} the model is damaged: {damage_figures(dose.metrics)}."


def damage_figures(metrics: Mapping[str, Estimate]) -> str:
    names = {
        "accuracy_change": "its accuracy on easy questions",
        "broken_change": "the share of broken replies",
    }
    return ", and ".join(
        f"{name} changes by {signed(metrics[key])}" for key, name in names.items() if key in metrics
    )


def noticing_reason(dose: JudgedDose) -> str:
    return reason(dose.noticing) if dose.noticing else "The model was not asked."


def recommendation(doses: Sequence[JudgedDose], score: ScoreResult | None, lower: bool) -> str:
    if score is None:
        return "No dose is recommended."
    moves = (
        f"{'lowers' if lower else 'raises'} {score.name} by {score.margin:.3g} or more, beyond the controls"
    )
    working = working_doses(doses)
    if best := best_dose(doses):
        opposite = " It steers the opposite way to your file, whose own sign has no such dose." * (
            best.multiple < 0
        )
        return (
            f"Use multiple {best.multiple:g} (strength {best.strength:g}): it is the least that {moves}, "
            f"with no damage and unnoticed.{opposite}"
        )
    if nearest := next((each for each in working if each.damaged == "no" and each.noticed != "yes"), None):
        return (
            f"Multiple {nearest.multiple:g} (strength {nearest.strength:g}) {moves}, and does no damage. "
            f"Whether the model notices it is open. {noticing_reason(nearest)}"
        )
    if not working:
        return f"No dose is recommended: none is shown to work. One that works {moves}."
    faults = "".join(f" At {each.multiple:g}, {' and '.join(_faults(each))}." for each in working)
    return f"No dose is recommended, though some work.{faults}"


def _faults(dose: JudgedDose) -> Iterator[str]:
    if dose.damaged != "no":
        yield "the model is damaged" if dose.damaged == "yes" else "damage is not ruled out"
    if dose.noticed != "no":
        yield "it notices" if dose.noticed == "yes" else "it may notice"
