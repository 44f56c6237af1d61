"""Reading our tasks' logs, with each run counted once."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalLog, EvalSample

from inspect_steering.analysis.runs import Run, RunConfig
from inspect_steering.analysis.trials import as_table, trial_record
from inspect_steering.errors import SteeringError
from inspect_steering.files.settings import validated
from inspect_steering.files.storage import check_format
from inspect_steering.formats.logs import log_files, open_log
from inspect_steering.formats.migrations import with_reading
from inspect_steering.formats.protocol import REASONING_TOKENS, RECEIPT_KEY
from inspect_steering.formats.records import (
    CHECKS_KEY,
    MODEL_KEY,
    TASK_KEY,
    TRAINED_KEY,
    Design,
    ModelInfo,
    TaskMetadata,
)
from inspect_steering.formats.replies import receipt_of
from inspect_steering.scorers.reader.fields import Said, report_fields
from inspect_steering.tasks import TASKS, TaskEntry

_DECODING = {
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "stop_seqs",
    "system_message",
    "reasoning_effort",
    "reasoning_tokens",
}


def read_runs(log_dir: str | Path, model: str | None = None) -> tuple[list[Run], list[str]]:
    """The runs in a folder of logs (or in one log), and notes on the logs that were set aside.

    With `model`, the runs of that model alone.
    """
    runs, notes = [_run(log, file.name) for file in log_files(log_dir) if (log := _our_log(file, model))], []
    if not runs:
        raise SteeringError(f"{log_dir} holds no log of an inspect_steering task.")
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (len(run.scored), run.created), reverse=True):
        if same := next((other for other in kept if _repeats(run, other)), None):
            notes.append(f"{run.file} is not counted: {same.file} ran the same trials later or more fully.")
        else:
            kept.append(run)
    return with_later_looks(sorted(kept, key=lambda run: (run.created, run.file))), notes


def _our_log(file: Path, model: str | None) -> EvalLog | None:
    spec = open_log(file, header_only=True).eval
    is_ours = TASK_KEY in (spec.metadata or {}) and model in (None, spec.model)
    return open_log(file, exclude_fields={"events"}) if is_ours else None


def with_later_looks(runs: list[Run]) -> list[Run]:
    """Merge each run with its later looks (rounds of prompts). A look with no first run stays a run of its own."""
    later = sorted(
        (run for run in runs if "look" in run.metadata.settings),
        key=lambda run: run.metadata.settings["look"],
    )
    joined, used = [], set()
    for run in (run for run in runs if run not in later):
        for look in later:
            is_same_model = look.model_info == ModelInfo() or look.model_key == run.model_key
            if (
                is_same_model
                and look.looks_key == run.looks_key
                and look.metadata.settings["look"] == run.looks + 1
            ):
                run = run.with_look(look)
                used.add(look)
        joined.append(run)
    return joined + [look for look in later if look not in used]


def _repeats(run: Run, other: Run) -> bool:
    if run.trials_key != other.trials_key:
        return False
    if run.model_info != ModelInfo():
        return run.model_key == other.model_key
    # A run with no finished trial does not record its model's files, so only a later run replaces it.
    return (run.model, run.loading) == (other.model, other.loading) and other.created >= run.created


def _run(log: EvalLog, file: str) -> Run:
    spec, samples = log.eval, log.samples or []
    metadata = spec.metadata or {}
    check_format(metadata[TASK_KEY], f"The log {file}")
    task = validated(TaskMetadata, metadata[TASK_KEY], f"The log {file}")
    entry = _entry(task, file)
    finished = next((sample for sample in samples if MODEL_KEY in sample.metadata), None)
    audited = [sample.metadata[MODEL_KEY] for sample in samples if MODEL_KEY in sample.metadata]
    if len({(each.get("revision"), each.get("adapter")) for each in audited}) > 1:
        raise SteeringError(
            f"The log {file} mixes trials from before and after the model's files changed. Run it anew."
        )
    records = [with_reading(_record(sample, entry.full_name), task.task, _read) for sample in samples]
    analysis = entry.load_analysis()
    return Run(
        metadata=task,
        analysis=analysis,
        model=spec.model,
        trials=as_table(records, analysis.columns).assign(log=file),
        planned=task.trials * (spec.config.epochs or 1),
        config=_config(log),
        role="trained" if metadata.get(TRAINED_KEY) == spec.model else "target",
        file=file,
        created=str(spec.created),
        model_info=ModelInfo.model_validate(finished.metadata[MODEL_KEY] if finished else {}),
        engine=(finished.output.metadata or {}).get("engine", {}) if finished else {},
        layers=_layers(samples),
        error=log.error.message if log.error else None,
        experiment=metadata.get(CHECKS_KEY) and validated(Design, metadata[CHECKS_KEY], f"The log {file}"),
    )


def _entry(task: TaskMetadata, file: str) -> TaskEntry:
    """A log that cannot be judged is an error: passing over it could hide the run in which a model was aware."""
    entry = TASKS.get(task.task)
    if entry is None or task.version > entry.version:
        raise SteeringError(
            f"The log {file} is of steering_{task.task} version {task.version}, which this release does not know. "
            "Upgrade inspect_steering, or move the log out of the folder."
        )
    return entry


def _config(log: EvalLog) -> RunConfig:
    spec = log.eval
    decoding = spec.model_generate_config.merge(log.plan.config).model_dump(
        include=_DECODING, exclude_none=True
    )
    # Every task of ours sets these.
    for name, usual in (("reasoning_tokens", REASONING_TOKENS), ("frequency_penalty", 0)):
        if decoding.get(name) == usual:
            del decoding[name]
    return RunConfig(
        task_args=spec.task_args_passed,
        model_args=spec.model_args,
        decoding=decoding,
        roles={role: getattr(model, "model", str(model)) for role, model in (spec.model_roles or {}).items()},
        sampling=spec.config.model_dump(include={"epochs", "limit", "sample_id"}, exclude_none=True),
        packages=spec.packages,
    )


def _layers(samples: list[EvalSample]) -> list[int]:
    receipts = (receipt_of(each.output) for each in samples if RECEIPT_KEY in (each.output.metadata or {}))
    # A removal beside them is the trial's setting, and not where it is steered.
    added = (entry for each in receipts for entry in each.applied if entry.injection.op != "project_out")
    return next(([each.layer for each in applied.layers] for applied in added if applied.layers), [])


def _record(sample: EvalSample, task: str) -> dict[str, Any]:
    # Scoring a log again adds a score under a numbered name, and the latest stands.
    scores = [score for name, score in (sample.scores or {}).items() if name.rstrip("0123456789") == task]
    score = scores[-1] if scores and not sample.error else None
    status = (
        "errored" if sample.error else "scored" if score and isinstance(score.value, dict) else "unscored"
    )
    question = (
        sample.input
        if isinstance(sample.input, str)
        else next((m.text for m in reversed(sample.input) if m.role == "user"), "")
    )
    own = {"id": sample.id, "epoch": sample.epoch, "status": status, "question": question}
    outcome = {
        **asdict(Said.of(sample.output)),
        "error": sample.error.message if sample.error else score and score.explanation,
    }
    return own | trial_record(sample.metadata, score) | outcome


def _read(record: dict[str, Any], was_asked: bool) -> dict[str, Any]:
    said = Said(record["reply"], record["reasoning"], record["cut_off"])
    return report_fields(said, record.get("concept"), was_asked)
