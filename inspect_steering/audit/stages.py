"""One model's audit, stage by stage: the cheap log-odds first, and more prompts only while its verdict is open."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai.model import Model

from inspect_steering.analysis.logs import read_runs
from inspect_steering.analysis.models import judge_models
from inspect_steering.audit.running import run_stage
from inspect_steering.audit.suites import later_look, suite_tasks
from inspect_steering.console import working_on
from inspect_steering.evals.texts import LATER_LOOKS
from inspect_steering.formats.margins import Margins
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.models.base import ModelSpec
from inspect_steering.solvers.calls import steered_model


@dataclass(frozen=True)
class Stages:
    """`options` are for Inspect's `eval`."""

    suite: str
    settings: TrialSettings
    margins: Margins
    show: bool
    options: dict[str, Any] = field(default_factory=dict)

    def run(self, base: ModelSpec, adapter: str | None, log_dir: Path, label: str, **more: Any) -> None:
        """Finish this model's logs, whatever an earlier attempt left."""
        model, blocks, options = steered_model(base, adapter), base.shape()[0], self.options | more
        tasks = suite_tasks(self.suite, self.settings, blocks, has_adapter=bool(adapter))
        for task in sorted(tasks, key=lambda task: not task.name.endswith("forced_choice")):
            run_stage(task, model, log_dir, f"{label}, {task.name.rpartition('/')[2]}", self.show, **options)
        for look in LATER_LOOKS:
            if not (further := later_look(self.settings, look, blocks)):
                return
            with working_on(f"{label}, judging whether more prompts are needed", self.show):
                if not self._needs(look, model, log_dir):
                    return
            run_stage(
                further, model, log_dir, f"{label}, not settled yet, round {look}", self.show, **options
            )

    def _needs(self, look: int, model: Model, log_dir: Path) -> bool:
        """Whether to ask this round of prompts. One that was begun must finish, or its trials count as missing."""
        audited = judge_models(read_runs(log_dir, str(model))[0], self.margins)[0]
        return audited.primary.looks >= look or audited.decision.more_prompts_could_settle
