"""An experiment's part of `report.json`."""

from collections.abc import Iterator, Mapping, Sequence

from inspect_steering.analysis.experiment.arms import ArmLog, Arms
from inspect_steering.analysis.experiment.doses import JudgedDose, best_dose
from inspect_steering.analysis.experiment.effects import LEAST_CONTROLS, MOST_MISSING
from inspect_steering.analysis.experiment.metrics import MOST_WORDS
from inspect_steering.analysis.experiment.outcome import JudgedExperiment
from inspect_steering.analysis.experiment.task_scores import UNSTEERED, Measured, TaskScores
from inspect_steering.analysis.tuning.confirmation import search_file
from inspect_steering.formats.records import OWN_VECTOR
from inspect_steering.formats.report import DoseResult, Experiment
from inspect_steering.report.experiment.probing import probe_limits
from inspect_steering.report.experiment.wording import finding_reason, noticing_reason, recommendation


def experiment_result(judged: JudgedExperiment) -> Experiment:
    arms, logs, meant, best = judged.arms, judged.scores.logs, judged.meant, best_dose(judged.doses)
    why = finding_reason(
        judged.finding, sorted(judged.results, key=lambda each: each is not meant), len(judged.controls)
    )
    cut_off = list(_cut_off(arms, logs))
    return Experiment(
        task=arms.spec.task,
        model=arms.spec.model,
        injection=arms.design.injection,
        strength=arms.design.strength,
        samples=len({key for key, _ in logs[UNSTEERED].samples}),
        epochs=arms.spec.config.epochs or 1,
        controls=judged.controls,
        finding=judged.finding,
        # Whatever came after the cut might have changed.
        reason=" ".join([why, *cut_off]) if judged.finding == "no_effect" else why,
        recommendation=recommendation(judged.doses, meant, judged.judging.lower),
        recommended_multiple=best.multiple if best else None,
        score=meant.name if meant else None,
        lower=judged.judging.lower,
        scores=judged.results,
        remarks=judged.remarks,
        probe=judged.probe,
        doses=list(map(_dose_result, judged.doses)),
        notes=[
            *arms.design.notes,
            *cut_off,
            *_notes(arms, judged.scores, judged.judging.measured, judged.controls),
            *(probe_limits(judged.probe.account) if judged.probe else ()),
        ],
        logs={arm.name: file.name for arm, file in arms.files.items()},
    )


def _dose_result(dose: JudgedDose) -> DoseResult:
    return DoseResult(
        multiple=dose.multiple,
        strength=dose.strength,
        finding=dose.finding,
        works=dose.works,
        damaged=dose.damaged,
        noticed=dose.noticed,
        why=noticing_reason(dose),
        may_settle=dose.may_settle,
        metrics=dose.metrics,
        remarks=dose.remarks,
    )


def _cut_off(arms: Arms, logs: Mapping[str, ArmLog]) -> Iterator[str]:
    own = [logs[arm.name] for arm in arms.design.arms(OWN_VECTOR) if arm.name in logs]
    usual, steered = len(logs[UNSTEERED].cut_off), max((len(log.cut_off) for log in own), default=0)
    if usual + steered:
        yield (
            f"The token limit cut off a reply in {usual:,} of {len(logs[UNSTEERED].samples):,} unsteered samples, "
            f"and in up to {steered:,} steered ones."
        )


def _control_notes(arms: Arms, controls: Sequence[str]) -> Iterator[str]:
    planned = arms.design.controls
    if planned and not any(arm.vector in planned for arm in arms.files):
        yield "The controls were not run."
        return
    if lacking := [name for name in planned if name not in controls]:
        yield f"These controls are left out, since too many of their samples have no score: {', '.join(lacking)}."
    if len(controls) < LEAST_CONTROLS:
        yield (
            f"There are too few controls to tell your vector's effect from luck: {len(controls)}. "
            f"The finding `specific` needs {LEAST_CONTROLS}."
        )


def _notes(
    arms: Arms, scores: TaskScores, measured: Sequence[Measured], controls: Sequence[str]
) -> Iterator[str]:
    design, unsteered = arms.design, scores.logs[UNSTEERED]
    samples, steered = len({key for key, _ in unsteered.samples}), design.arms(OWN_VECTOR)
    yield from _control_notes(arms, controls)
    if not any(multiple < 0 for multiple in design.multiples) and not search_file(arms).is_file():
        yield "The opposite sign was not tried."
    if scores.units.kind == "epochs":
        yield "The intervals are over epochs, so they say nothing of other scenarios."
    if scores.units.kind == "clusters":
        yield f"The intervals are over {len(scores.units.groups):,} clusters of samples."
    if too_long := len({key for key, _ in unsteered.too_long}):
        yield f"Of {samples:,} samples, {too_long:,} did not fit in the model's context, and went unscored."
    for name in scores.free_text():
        yield f"The score {name} is left out: it is no number, and has more than {MOST_WORDS} values."
    for score in measured:
        unscored, missing = (
            samples - score.scored.get(UNSTEERED, 0),
            max(score.missing.get(arm.name, 0) for arm in steered),
        )
        if round(unscored, 9) > too_long or missing:
            yield (
                f"Of {samples:,} samples, {unscored:,.4g} lack the score {score.name} unsteered, and up to "
                f"{missing:,.4g} gain or lose it under the steering."
            )
    for arm in (arm for arm in steered if arm.name in scores.logs):
        share, usual = (
            len(log.limited) / max(1, len(log.samples)) for log in (scores.logs[arm.name], unsteered)
        )
        if abs(share - usual) > MOST_MISSING:
            yield f"At multiple {arm.multiple:g} a limit ended {share:.0%} of samples, against {usual:.0%} unsteered."
