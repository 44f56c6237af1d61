"""A user's task in an experiment: checking it, and running it once for each arm."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inspect_ai import Task, Tasks, eval
from inspect_ai.log import EvalLog, EvalSpec
from inspect_ai.model import GenerateConfig, Model

from inspect_steering.audit.fingerprints import code_digest, data_digest, imported_files
from inspect_steering.audit.running import run_eval_set
from inspect_steering.console import Bars
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, file_digest, user_path
from inspect_steering.files.settings import read_json
from inspect_steering.files.storage import write_text
from inspect_steering.formats.protocol import MAX_CONNECTIONS
from inspect_steering.formats.records import MEMORY_ARGS, TASK_KEY
from inspect_steering.inputs.user_tasks import load_task
from inspect_steering.models.base import ModelSpec
from inspect_steering.solvers.calls import require_steerable, steered_model

# Small arms run side by side until they have about this many samples, which fills a batch.
SAMPLES_AT_ONCE = 256
MAX_ARMS_AT_ONCE = 16
# The parts of an eval's config that change its results.
SAMPLING = {
    *("limit", "sample_id", "sample_shuffle", "epochs", "epochs_reducer"),
    *("message_limit", "token_limit", "time_limit", "working_limit"),
}


@dataclass(frozen=True)
class UserTask:
    """`options` are for Inspect's `eval`."""

    task: Tasks
    base: ModelSpec
    adapter: str | None
    options: dict[str, Any]

    @cached_property
    def _preview(self) -> EvalLog:
        return _preview(self.task, self._model(), self.options)

    @property
    def spec(self) -> EvalSpec:
        return self._preview.eval

    @property
    def decoding(self) -> GenerateConfig:
        """How its replies are drawn, without their length."""
        names = {"temperature", "top_p", "top_k", "seed", "frequency_penalty"}
        return GenerateConfig(**self._preview.plan.config.model_dump(include=names))

    @property
    def samples(self) -> int:
        return len(self.spec.dataset.sample_ids or ())

    @property
    def arm_size(self) -> int:
        return self.samples * (self.spec.config.epochs or 1)

    @property
    def arms_at_once(self) -> int:
        """How many arms run side by side. Under a time limit it is one, since sharing the model would lower scores."""
        if self.spec.config.time_limit or self.spec.config.working_limit or self.spec.sandbox:
            return 1
        return min(MAX_ARMS_AT_ONCE, math.ceil(SAMPLES_AT_ONCE / max(1, self.arm_size)))

    def describe(self) -> dict[str, Any]:
        """Everything that identifies the task and the model, so that a change does not resume an old folder."""
        model = self._model()
        # `base_url` covers the chat templates too.
        files = [*map(require_steerable(model).describe().get, ("revision", "adapter")), model.api.base_url]
        loading = self.base.model_dump(exclude=MEMORY_ARGS, exclude_defaults=True)
        return {"task": self._describe_task(), "model": loading, "files": files}

    def _describe_task(self) -> dict[str, Any]:
        log, file = self._preview, user_path(self.spec.task_file or "")
        built = self._built()
        return {
            "name": self.spec.task,
            "version": self.spec.task_version,
            "file": file_digest(file) if file.is_file() else None,
            "dataset": built and data_digest(built),
            "code": code_digest(self.task) if isinstance(self.task, Task) else None,
            "samples": self.arm_size,
            "arguments": self.spec.task_args_passed,
            "config": self.spec.config.model_dump(mode="json", include=SAMPLING, exclude_none=True),
            "decoding": log.plan.config.model_dump(
                mode="json", exclude={"max_connections"}, exclude_none=True
            ),
            "solvers": digest([step.model_dump(mode="json") for step in log.plan.steps]),
            "scorers": digest([scorer.model_dump(mode="json") for scorer in self.spec.scorers or ()]),
            "roles": {
                role: getattr(each, "model", str(each))
                for role, each in (self.spec.model_roles or {}).items()
            },
        }

    def _built(self) -> Task | None:
        """None for a task that can be built only within an eval."""
        if not isinstance(self.task, str):
            return self.task if isinstance(self.task, Task) else None
        with suppress(Exception):
            return load_task(self.task, self.options["task_args"])
        return None

    def require_same_imports(self, record: Path) -> None:
        """Raise if one of the user's modules has changed since the first run, which lists them in `record`."""
        if not record.exists():
            file = user_path(self.spec.task_file or "")
            roots = {user_path(""), file.parent if file.is_file() else user_path("")}
            write_text(
                record,
                json.dumps({name: each for root in roots for name, each in imported_files(root).items()}),
            )
        for name, earlier in read_json(record).items():
            if Path(name).is_file() and file_digest(Path(name)) != earlier:
                raise SteeringError(
                    f"{name} has changed since {record.parent} was begun. Choose another --out."
                )

    def run(
        self, arms: Mapping[str, dict[str, str]], log_dir: Path, title: str, show: bool, **more: Any
    ) -> None:
        """Run the task once for each of `arms`, which maps its name to its model arguments."""
        names, step = list(arms), self.arms_at_once
        options = {"display": "none"} | self.options | more | {"log_format": "eval"}
        with Bars(show and bool(arms)) as bars:
            bars.say(f"{title}: {len(arms):,} {'arms' if names[1:] else 'arm'} of {self.arm_size:,} samples")
            bar = bars.add_task(title, total=len(arms) * self.arm_size)
            for start in range(0, len(arms), step):
                models = [self._model(**arms[name]) for name in names[start : start + step]]
                with bars.counting(bar, len(models) * self.arm_size):
                    run_eval_set(self.task, log_dir / f"{start:03}", step, **options | {"model": models})

    def restricted(self, **chosen: Any) -> "UserTask":
        """The same task with other options. `sample_id` takes the place of a `limit`."""
        kept = {
            name: value
            for name, value in self.options.items()
            if name != "limit" or "sample_id" not in chosen
        }
        return replace(self, options=kept | chosen)

    def _model(self, **model_args: Any) -> Model:
        # As an option of the eval, this many connections would be opened to a grader's API too.
        return steered_model(
            self.base, self.adapter, config=GenerateConfig(max_connections=MAX_CONNECTIONS), **model_args
        )


def _preview(task: Tasks, model: Model, options: dict[str, Any]) -> EvalLog:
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
    return logs[0]
