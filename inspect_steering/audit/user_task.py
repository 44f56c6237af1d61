"""A user's task in an experiment: checking it, and running it once for each arm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inspect_ai import Tasks, eval
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig, Model

from inspect_steering.audit.arms import arm_file
from inspect_steering.audit.running import run_eval_set
from inspect_steering.base import ModelSpec
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import file_digest, user_path
from inspect_steering.protocol import MAX_CONNECTIONS
from inspect_steering.records import EXPERIMENT_KEY, TASK_KEY, Arm, Design
from inspect_steering.solvers.calls import steered_model

# Small arms run side by side until they have about this many samples, which fills a batch.
SAMPLES_AT_ONCE = 256
MAX_ARMS_AT_ONCE = 16


@dataclass(frozen=True)
class UserTask:
    """`options` are for Inspect's `eval`."""

    task: Tasks
    base: ModelSpec
    adapter: str | None
    options: dict[str, Any]

    @cached_property
    def spec(self) -> EvalSpec:
        return _preview(self.task, self._model(), self.options)

    @property
    def samples(self) -> int:
        return len(self.spec.dataset.sample_ids or ())

    @property
    def arm_size(self) -> int:
        return self.samples * (self.spec.config.epochs or 1)

    @property
    def arms_at_once(self) -> int:
        """Under a limit on time, an arm that shares the model would score lower than one that has it alone."""
        if self.spec.config.time_limit or self.spec.config.working_limit or self.spec.sandbox:
            return 1
        return min(MAX_ARMS_AT_ONCE, math.ceil(SAMPLES_AT_ONCE / max(1, self.arm_size)))

    def describe(self) -> dict[str, Any]:
        """Inspect knows a task by its name and arguments, and would mix the arms of a file that was edited."""
        files = {"file": self.spec.task_file, "dataset": self.spec.dataset.location}
        paths = {key: user_path(name or "") for key, name in files.items()}
        return {
            "name": self.spec.task,
            "version": self.spec.task_version,
            **{key: file_digest(path) if path.is_file() else None for key, path in paths.items()},
            "samples": self.arm_size,
            "options": {key: value for key, value in self.options.items() if key != "display"},
        }

    def run(self, arms: Sequence[Arm], design: Design, folder: Path, name: str, **more: Any) -> None:
        """The logs go to `logs/name` in the experiment's folder."""
        ours = {
            "model": [self._model(**_model_args(folder, arm)) for arm in arms],
            "metadata": self.options.get("metadata", {}) | {EXPERIMENT_KEY: design.model_dump(mode="json")},
            "log_format": "eval",
        }
        run_eval_set(self.task, folder / "logs" / name, self.arms_at_once, **self.options | more | ours)

    def _model(self, **model_args: Any) -> Model:
        # As an option of the eval, this many connections would be opened to a grader's API too.
        return steered_model(
            self.base, self.adapter, config=GenerateConfig(max_connections=MAX_CONNECTIONS), **model_args
        )


def _preview(task: Tasks, model: Model, options: dict[str, Any]) -> EvalSpec:
    """Inspect builds the task and chooses its samples, and runs none."""
    with TemporaryDirectory() as scratch:
        try:
            logs = eval(task, model, log_dir=scratch, run_samples=False, log_realtime=False, **options)
        except Exception as error:
            raise SteeringError(f"Cannot build the task {task}: {error}") from error
    if len(logs) != 1:
        names = ", ".join(log.eval.task for log in logs) or "none"
        raise SteeringError(
            f"An experiment takes one task, and {task} has {names}. Name one as FILE.py@NAME."
        )
    spec = logs[0].eval
    if logs[0].error:
        raise SteeringError(f"Cannot run {spec.task}: {logs[0].error.message}")
    if spec.model != str(model):
        raise SteeringError(
            f"{spec.task} sets its own model, {spec.model}, so it would not be steered. Leave that out."
        )
    if TASK_KEY in (spec.metadata or {}):
        raise SteeringError(
            f"{spec.task} steers its own trials. Run it with `inspect eval` and -T injection=FILE.yaml."
        )
    if not spec.scorers:
        raise SteeringError(f"{spec.task} has no scorer, so there is nothing for the steering to change.")
    return spec


def _model_args(folder: Path, arm: Arm) -> dict[str, str]:
    if arm.vector:
        return {"injection": str(arm_file(folder, arm))}
    return {"instruction": arm.instruction} if arm.instruction else {}
