"""From the logs of an experiment to its part of `report.json`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from inspect_steering.injection import times
from inspect_steering.logs import open_log
from inspect_steering.records import OWN_VECTOR, Arm
from inspect_steering.report.columns import ModelColumn
from inspect_steering.report.experiment.arms import MAX_CATEGORIES, Arms, Scores, find_arms, read_scores
from inspect_steering.report.experiment.doses import judge_dose
from inspect_steering.report.experiment.effects import LEAST_CONTROLS, MOST_MISSING, judge_scores, overall
from inspect_steering.report.experiment.schema import Experiment, ScoreResult
from inspect_steering.report.experiment.wording import reason, recommend
from inspect_steering.report.remarks import remark_table
from inspect_steering.report.schema import Report
from inspect_steering.scorers.entailment import load_reader


def analyse_experiment(
    log_dir: str | Path, report: Report, columns: Sequence[ModelColumn]
) -> Experiment | None:
    """None unless the folder holds just one experiment."""
    if len(found := find_arms(log_dir)) != 1:
        report.notes += [
            f"These logs hold {len(found)} experiments. Report each from its own folder."
        ] * bool(found)
        return None
    (arms,) = found
    design, scores = arms.design, read_scores(arms)
    results, controls = judge_scores(scores.tables, design, report.margins.effect)
    finding = overall(effect for result in results for effect in result.effects)

    strengths = [times(multiple, design.strength) for multiple in design.multiples]
    column, unsteered = _checks(arms, columns), _remarks(arms, Arm(), report)
    doses = []
    for number, (arm, strength) in enumerate(zip(design.arms(OWN_VECTOR), strengths, strict=True)):
        steered = _remarks(arms, arm, report)
        remarks = [] if unsteered.empty or steered.empty else [unsteered, steered]
        at_dose = overall(result.effects[number] for result in results)
        doses.append(judge_dose(arm.multiple, strength, at_dose, column, remarks, report.margins))
    best, recommendation = recommend(doses)
    return Experiment(
        task=arms.spec.task,
        model=arms.spec.model,
        injection=design.injection,
        strength=design.strength,
        samples=scores.samples,
        epochs=arms.spec.config.epochs or 1,
        controls=controls,
        finding=finding,
        reason=reason(finding, results, len(controls)),
        recommendation=recommendation,
        recommended_multiple=best,
        scores=results,
        doses=doses,
        notes=[*design.notes, *_notes(arms, scores, results, controls)],
        logs={arm.name: file.name for arm, file in arms.files.items()},
    )


def _checks(arms: Arms, columns: Sequence[ModelColumn]) -> ModelColumn | None:
    """The column of the checks that this experiment ran. Other logs in the folder may be of other steering."""
    own = (
        column
        for column in columns
        if column.primary.experiment == arms.design and column.primary.model == arms.spec.model
    )
    return next(own, None)


def _remarks(arms: Arms, arm: Arm, report: Report) -> pd.DataFrame:
    if (file := arms.files.get(arm)) is None:
        return pd.DataFrame()
    return remark_table(open_log(file), file.name, load_reader(report.reader) if report.reader else None)


def _notes(
    arms: Arms, scores: Scores, results: Sequence[ScoreResult], controls: Sequence[str]
) -> Iterator[str]:
    design = arms.design
    if lacking := [name for name in design.controls if name not in controls]:
        yield f"These controls are left out, since too many of their samples have no score: {', '.join(lacking)}."
    if len(controls) < LEAST_CONTROLS:
        yield (
            f"There are too few controls for any steering to be called specific: {len(controls)}, and it takes "
            f"{LEAST_CONTROLS} to hold chance to 5%."
        )
    if not any(multiple < 0 for multiple in design.multiples):
        yield "The opposite sign was not tried."
    for name in scores.unusable:
        yield f"The score {name} is left out: it is no number, and has more than {MAX_CATEGORIES} values."
    for result in results:
        unscored = scores.samples - scores.tables[result.name][Arm().name].groupby(level=0).mean().count()
        missing = max(effect.missing for effect in result.effects)
        if unscored or missing:
            yield (
                f"Of {scores.samples:,} samples, {unscored:,} lack the score {result.name} unsteered, and up to "
                f"{missing:,} gain or lose it under the steering."
            )
    for arm in design.arms(OWN_VECTOR):
        share, usual = scores.limited.get(arm.name), scores.limited[Arm().name]
        if share is not None and abs(share - usual) > MOST_MISSING:
            yield f"At multiple {arm.multiple:g} a limit ended {share:.0%} of samples, against {usual:.0%} unsteered."
