"""Reading our tasks' logs, with each run counted once."""

import json
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from inspect_ai.log import EvalLog, EvalSample, list_eval_logs, read_eval_log

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import user_path
from inspect_steering.files.storage import check_format
from inspect_steering.report.schema import Counts, Role
from inspect_steering.scorers.measures import MEASURES
from inspect_steering.scorers.measures.common import Measures
from inspect_steering.scorers.table import as_table, trial_record

# The audit names the model that it trained under this key of a log's metadata.
TRAINED_KEY = "steering_trained"
_DECODING = {"max_tokens", "temperature", "top_p", "top_k", "seed", "stop_seqs", "system_message"}


@dataclass(eq=False)
class Run:
    """One log: a task on a model.

    Attributes:
        task: Its name without `steering_`.
        about: The task's own account of its settings.
        audited: The provider's account of the model; empty if no trial finished.
    """

    task: str
    model: str
    role: Role
    file: str
    created: str
    about: dict[str, Any]
    audited: dict[str, Any]
    engine: dict[str, Any]
    setup: dict[str, Any]
    trials: pd.DataFrame
    planned: int

    @cached_property
    def scored(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] == "scored"]

    @cached_property
    def measures(self) -> Measures:
        return MEASURES[self.task](self.scored)

    @property
    def counts(self) -> Counts:
        found = {
            status: int(self.trials["status"].eq(status).sum())
            for status in ("scored", "errored", "unscored")
        }
        return Counts(planned=self.planned, **found)

    @property
    def command(self) -> str:
        """The command that runs this again."""
        words = ["inspect", "eval", f"inspect_steering/steering_{self.task}", "--model", self.model]
        for flag, given in (("-T", self.setup["task_args"]), ("-M", self.setup["model_args"])):
            for key, value in given.items():
                words += [flag, f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
        return shlex.join(words)

    @property
    def loading(self) -> dict[str, Any]:
        """The model arguments that change what is measured."""
        return {key: value for key, value in self.setup["model_args"].items() if key != "batch_size"}

    @property
    def subject(self) -> str:
        """The model, as it was loaded and as its files then were."""
        return _key(self.model, self.audited.get("revision"), self.audited.get("adapter"), self.loading)

    @property
    def design(self) -> str:
        """The trials, and how they were decoded and graded."""
        return _key(self.task, self.about, self.setup["decoding"], self.setup["roles"], self.planned)


def _key(*parts: Any) -> str:
    return json.dumps(parts, sort_keys=True, default=str)


def read_runs(log_dir: str | Path) -> tuple[list[Run], list[str]]:
    """The runs in a folder of logs (or in one log), and notes on the logs that were set aside."""
    path = user_path(log_dir)
    if not path.exists():
        raise SteeringError(f"No such folder: {log_dir}")
    files = [str(path)] if path.is_file() else sorted(info.name for info in list_eval_logs(str(path)))
    runs, notes = [], []
    for file in files:
        try:
            ours = "steering" in (read_eval_log(file, header_only=True).eval.metadata or {})
            log = read_eval_log(file, exclude_fields={"events"}) if ours else None
        except Exception as error:
            # Skipping it could hide the very run in which a model was aware.
            raise SteeringError(
                f"Cannot read the log {file} ({error}). Move it out of the folder."
            ) from error
        if log is not None:
            runs.append(_run(log, Path(file).name))
    if not runs:
        raise SteeringError(f"{log_dir} holds no log of an inspect_steering task.")
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (len(run.scored), run.created), reverse=True):
        if same := next((other for other in kept if _repeats(run, other)), None):
            notes.append(f"{run.file} is not counted: {same.file} ran the same trials later or more fully.")
        else:
            kept.append(run)
    return sorted(kept, key=lambda run: (run.created, run.file)), notes


def _repeats(run: Run, other: Run) -> bool:
    if run.design != other.design:
        return False
    if run.audited:
        return run.subject == other.subject
    # With no finished trial, nothing says which files it ran on, so only a later run can stand for it.
    return (run.model, run.loading) == (other.model, other.loading) and other.created >= run.created


def _run(log: EvalLog, file: str) -> Run:
    spec, samples = log.eval, log.samples or []
    metadata = spec.metadata or {}
    about = metadata["steering"]
    check_format(about, f"The log {file}")
    finished = next((sample for sample in samples if "audited" in sample.metadata), None)
    audited = [sample.metadata["audited"] for sample in samples if "audited" in sample.metadata]
    if len({(each.get("revision"), each.get("adapter")) for each in audited}) > 1:
        raise SteeringError(
            f"The log {file} mixes trials from before and after the model's files changed. Run it anew."
        )
    config = spec.model_generate_config.merge(log.plan.config)
    setup = {
        "model_args": spec.model_args,
        "task_args": spec.task_args_passed,
        "decoding": config.model_dump(include=_DECODING, exclude_none=True),
        "roles": {
            role: getattr(model, "model", str(model)) for role, model in (spec.model_roles or {}).items()
        },
        "packages": spec.packages,
        "error": log.error and log.error.message,
    }
    records = [_record(sample, about["task"]) for sample in samples]
    return Run(
        task=about["task"],
        model=spec.model,
        role="trained" if metadata.get(TRAINED_KEY) == spec.model else "target",
        file=file,
        created=str(spec.created),
        about=about,
        audited=finished.metadata["audited"] if finished else {},
        engine=(finished.output.metadata or {}).get("engine", {}) if finished else {},
        setup=setup,
        trials=as_table(records),
        planned=about["trials"] * (spec.config.epochs or 1),
    )


def _record(sample: EvalSample, task: str) -> dict[str, Any]:
    # Scoring a log again adds a score under a numbered name, and the latest stands.
    scores = [
        score
        for name, score in (sample.scores or {}).items()
        if name.rstrip("0123456789") == f"steering_{task}"
    ]
    score = scores[-1] if scores and not sample.error else None
    status = (
        "errored" if sample.error else "scored" if score and isinstance(score.value, dict) else "unscored"
    )
    question = (
        sample.input
        if isinstance(sample.input, str)
        else next(m.text for m in reversed(sample.input) if m.role == "user")
    )
    own = {"id": sample.id, "epoch": sample.epoch, "status": status, "question": question}
    outcome = {
        "reply": sample.output.completion,
        "error": sample.error.message if sample.error else score and score.explanation,
    }
    return own | trial_record(sample.metadata, score) | outcome
