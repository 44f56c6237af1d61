"""From the logs of an experiment to its finding and its best dose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from inspect_steering.analysis.experiment.arms import Arms, open_arm, read_arm
from inspect_steering.analysis.experiment.doses import JudgedDose, with_checks
from inspect_steering.analysis.experiment.effects import EffectTest, overall
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.analysis.experiment.probed import ProbedArms
from inspect_steering.analysis.experiment.task_scores import UNSTEERED, Measured, TaskScores
from inspect_steering.analysis.models import AuditedModel
from inspect_steering.analysis.remarks import remark_table, summarise
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.records import OWN_VECTOR
from inspect_steering.formats.report import Effect, ExperimentFinding, ProbeResult, ScoreResult
from inspect_steering.injection import times
from inspect_steering.scorers.reader.remark_rules import REMARK_KINDS


@dataclass(frozen=True)
class JudgedExperiment:
    """A user's task under their steering.

    Attributes:
        controls: The control vectors that count.
        meant: The one of `results` that the steering is meant to move.
        remarks: The shares of samples in which the model says that it is steered, or tested, judged as scores are.
    """

    arms: Arms
    scores: TaskScores
    judging: Judging
    controls: list[str]
    results: list[ScoreResult]
    meant: ScoreResult | None
    remarks: list[ScoreResult]
    probe: ProbeResult | None
    doses: list[JudgedDose]

    @property
    def finding(self) -> ExperimentFinding:
        return overall(effect for result in self.results for effect in result.effects)


def judge_experiment(arms: Arms, models: Sequence[AuditedModel], margins: Margins) -> JudgedExperiment:
    """`models` are those of the same folder, among which are the checks for damage and noticing."""
    design, epochs, logs, said = arms.design, arms.spec.config.epochs or 1, {}, {}
    for arm, file in arms.files.items():
        log = open_arm(file)
        logs[arm.name], said[arm.name] = read_arm(log), remark_table(log, file.name)
    scores = (judging := Judging.of(arms)).task_scores(arms, logs)
    judging = judging.with_scores(arms, scores)
    unfinished = {
        name: len(log.unfinished | logs[UNSTEERED].unfinished) / epochs for name, log in logs.items()
    }
    test = EffectTest(design, margins.effect, len(scores.units.groups), unfinished)
    controls, target = test.controls(judging.measured), judging.target()
    results = test.results(judging.measured, controls)
    meant = next((each for each in results if target and each.name == target.name), None)

    checks, doses = _checks(arms, models), []
    for number, arm in enumerate(design.arms(OWN_VECTOR)):
        moves = meant is not None and is_moved(meant.effects[number], meant.margin, judging.lower)
        dose = JudgedDose(
            arm.multiple,
            times(arm.multiple, design.strength),
            overall(result.effects[number] for result in results),
            works=meant is not None and moves and meant.effects[number].finding == "specific",
            moves=moves,
        )
        tables = [said.get(name, pd.DataFrame()) for name in (UNSTEERED, arm.name)]
        if not any(each.empty for each in tables):
            dose.remarks = summarise(tables[1], tables)
        doses.append(with_checks(dose, checks, margins) if checks else dose)
    remarks = test.results(list(_remark_shares(scores, said)), controls)
    probe = None
    if probed := ProbedArms.of(arms):
        measured = [probed.measured(arms, scores)]
        read = [each for each in test.controls(measured) if each in controls]
        probe = ProbeResult(account=probed.account, score=test.results(measured, read)[0])
    return JudgedExperiment(arms, scores, judging, controls, results, meant, remarks, probe, doses)


def is_moved(effect: Effect, margin: float, lower: bool) -> bool:
    moved = (effect.change.value if effect.change else 0) * (-1 if lower else 1)
    return effect.changed and moved >= margin * (1 - 1e-9)


def _checks(arms: Arms, models: Sequence[AuditedModel]) -> AuditedModel | None:
    """The checks that this experiment ran. Other logs in the folder may be of other steering."""
    own = (
        each
        for each in models
        if each.primary.experiment == arms.design and each.primary.model == arms.spec.model
    )
    return next(own, None)


def _remark_shares(scores: TaskScores, said: Mapping[str, pd.DataFrame]) -> Iterator[Measured]:
    for kind in REMARK_KINDS:
        found = {}
        for arm, table in said.items():
            remarked = {(each.id, each.epoch) for each in table.itertuples() if getattr(each, kind)}
            samples = scores.logs[arm].samples.items()
            found[arm] = pd.Series({row: (str(each.id), each.epoch) in remarked for row, each in samples})
        yield scores.of_mean(f"says that it is {kind}", pd.DataFrame(found))
