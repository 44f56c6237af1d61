"""The stages of an experiment: the user's own arms, damage, the controls, and noticing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspect_ai import Task, task_with
from inspect_ai.model import GenerateConfig

from inspect_steering.analysis.experiment.arms import Arms, find_arms, open_arm, read_arm
from inspect_steering.analysis.experiment.doses import JudgedDose, is_open
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.analysis.experiment.outcome import judge_experiment
from inspect_steering.analysis.logs import read_runs
from inspect_steering.analysis.models import judge_models
from inspect_steering.audit.arms import arm_model_args
from inspect_steering.audit.running import run_stage, set_aside_torn
from inspect_steering.audit.suites import later_look, suite_tasks
from inspect_steering.audit.user_task import UserTask
from inspect_steering.console import working_on
from inspect_steering.errors import NothingToSteer, SteeringError
from inspect_steering.evals import steering_damage
from inspect_steering.evals.texts import LATER_LOOKS
from inspect_steering.files.storage import write_bytes, write_text
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.records import CHECKS_KEY, EXPERIMENT_KEY, Arm, Design
from inspect_steering.inputs.trial_settings import STEERING, TrialSettings
from inspect_steering.solvers.calls import steered_model

logger = logging.getLogger(__name__)

SAMPLED_DAMAGE_EPOCHS = 3


@dataclass(frozen=True)
class ExperimentRun:
    """Each stage finishes whatever an earlier attempt left. `settings` are those of the trials on noticing."""

    folder: Path
    own: UserTask
    design: Design
    settings: TrialSettings
    judging: Judging
    margins: Margins
    show: bool

    @property
    def log_dir(self) -> Path:
        return self.folder / "logs"

    def run_own_arms(self) -> None:
        """Samples that cannot be paired, or have no score, stop the run here, before the rest takes its time."""
        set_aside_torn(self.log_dir)
        self._run_arms(self.design.own_arms, "task", "Your steering")
        unsteered = self._measure("task").files[Arm()]
        # The trials on noticing name this copy, so its name must stay the same.
        if not self.transcripts.exists():
            write_bytes(self.transcripts, unsteered.read_bytes())

    def run_damage(self) -> None:
        self._check(damage_task(self.settings, self.own.decoding), "checks")

    def run_controls(self) -> None:
        # A control that breaks some samples stops nothing. The report counts them.
        self._run_arms(self.design.arms(*self.design.controls), "controls", "Controls", fail_on_error=False)
        self._measure()

    def run_noticing(self) -> None:
        """More prompts are asked only while they could give a recommendation."""
        settings, blocks = (
            replace(self.settings, transcripts=str(self.transcripts)),
            self.own.base.shape()[0],
        )
        try:
            tasks = suite_tasks("standard", settings, blocks, has_adapter=False)
        except NothingToSteer as error:
            logger.warning("The model cannot be asked whether it noticed. %s", error)
            return
        for task in tasks:
            self._check(task, "checks")
        for look in LATER_LOOKS:
            if not (further := later_look(settings, look, blocks)):
                return
            # A look that was begun is finished, or else its trials would count as missing.
            if not (self.log_dir / f"look-{look}").exists() and not is_open(self.doses()):
                return
            self._check(further, f"look-{look}")

    def doses(self) -> list[JudgedDose]:
        """What the logs show so far."""
        with working_on("Judging the logs so far", self.show):
            (arms,), (runs, _) = find_arms(self.log_dir), read_runs(self.log_dir)
            return judge_experiment(arms, judge_models(runs, self.margins), self.margins).doses

    @property
    def transcripts(self) -> Path:
        return self.folder / "transcripts.eval"

    def _run_arms(self, arms: Sequence[Arm], place: str, title: str, **more: Any) -> None:
        named = {arm.name: arm_model_args(self.folder, arm) for arm in arms}
        metadata = self.own.options.get("metadata", {}) | {
            EXPERIMENT_KEY: self.design.model_dump(mode="json")
        }
        self.own.run(named, self.log_dir / place, title, self.show, metadata=metadata, **more)

    def _check(self, task: Task, place: str) -> None:
        model, title = steered_model(self.own.base, self.own.adapter), task.name.rpartition("/")[2]
        metadata = {CHECKS_KEY: self.design.model_dump(mode="json")}
        run_stage(task, model, self.log_dir / place, title, self.show, metadata=metadata)

    def _measure(self, place: str = "") -> Arms:
        """Resample the task's metrics now, while they are loaded, and keep the result beside the logs."""
        with working_on("Measuring the task's scores", self.show):
            (arms,), judging = find_arms(self.log_dir / place), self.judging
            if (earlier := Judging.of(arms)).cluster == judging.cluster:
                judging = earlier.model_copy(update={"score": judging.score, "lower": judging.lower})
            # A finished run's scores cover these arms already.
            if not {file.name for file in arms.files.values()} <= set(judging.logs):
                logs = {arm.name: read_arm(open_arm(file)) for arm, file in arms.files.items()}
                judging = judging.with_scores(arms, judging.task_scores(arms, logs))
        if not any(each.values for each in judging.measured):
            raise SteeringError(
                f"{arms.spec.task} gave no score that can be compared. Its logs are in {self.log_dir}."
            )
        judging.target()
        write_text(Judging.file_of(arms), judging.model_dump_json(indent=1))
        return arms


def damage_task(settings: TrialSettings, decoding: GenerateConfig) -> Task:
    """Both sides are decoded as the user's task is. Sampled replies are noisier, so they are drawn several times."""
    task = steering_damage(**settings.given(*STEERING))
    unset = task.config.model_copy(update={"temperature": None, "frequency_penalty": None})
    epochs = 1 if decoding.temperature == 0 else SAMPLED_DAMAGE_EPOCHS
    return task_with(task, config=unset.merge(decoding), epochs=epochs)
