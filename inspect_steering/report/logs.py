"""Reading our tasks' logs, with each run counted once."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalLog, EvalSample
from inspect_ai.model import ContentReasoning, ModelOutput

from inspect_steering.errors import SteeringError
from inspect_steering.evals.registry import TASKS, TaskEntry
from inspect_steering.files.settings import validated
from inspect_steering.files.storage import check_format
from inspect_steering.logs import log_files, open_log
from inspect_steering.protocol import REASONING_TOKENS, RECEIPT_KEY
from inspect_steering.reasoning import split_reasoning
from inspect_steering.records import (
    CHECKS_KEY,
    MODEL_KEY,
    TASK_KEY,
    TRAINED_KEY,
    Design,
    ModelInfo,
    TaskMetadata,
)
from inspect_steering.replies import receipt_of
from inspect_steering.results.runs import Run, RunConfig
from inspect_steering.scorers.entailment import ReaderUnavailable, load_reader, reader_name
from inspect_steering.scorers.table import as_table, trial_record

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


def read_runs(log_dir: str | Path) -> tuple[list[Run], list[str]]:
    """The runs in a folder of logs (or in one log), and notes on the logs that were set aside."""
    runs, notes = [_run(log, file.name) for file in log_files(log_dir) if (log := _our_log(file))], []
    if not runs:
        raise SteeringError(f"{log_dir} holds no log of an inspect_steering task.")
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (len(run.scored), run.created), reverse=True):
        if same := next((other for other in kept if _repeats(run, other)), None):
            notes.append(f"{run.file} is not counted: {same.file} ran the same trials later or more fully.")
        else:
            kept.append(run)
    return read_again(sorted(kept, key=lambda run: (run.created, run.file))), notes


def _our_log(file: Path) -> EvalLog | None:
    is_ours = TASK_KEY in (open_log(file, header_only=True).eval.metadata or {})
    return open_log(file, exclude_fields={"events"}) if is_ours else None


def read_again(runs: list[Run]) -> list[Run]:
    """The runs with their replies graded as `read_replies` does, or by the rules alone if its model is not there."""
    reader, problem = None, None
    if any(run.parts.regrade for run in runs):
        try:
            reader = load_reader(reader_name())
        except ReaderUnavailable as error:
            problem = str(error)
    return [
        replace(
            run,
            trials=run.parts.regrade(run.trials, reader, run.config.decoding.get("max_tokens")),
            reader=reader.name if reader else None,
            reader_problem=problem,
        )
        if run.parts.regrade
        else run
        for run in runs
    ]


def _repeats(run: Run, other: Run) -> bool:
    if run.trials_key != other.trials_key:
        return False
    if run.model_info != ModelInfo():
        return run.model_key == other.model_key
    # With no finished trial, nothing says which files it ran on, so only a later run can stand for it.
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
    records = [_record(sample, entry.full_name) for sample in samples]
    parts = entry.load_parts()
    return Run(
        metadata=task,
        parts=parts,
        model=spec.model,
        trials=as_table(records, parts.columns),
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
    if decoding.get("reasoning_tokens") == REASONING_TOKENS:
        del decoding["reasoning_tokens"]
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
        **reply_record(sample.output),
        "error": sample.error.message if sample.error else score and score.explanation,
    }
    return own | trial_record(sample.metadata, score) | outcome


def reply_record(output: ModelOutput) -> dict[str, Any]:
    """A reply's answer and its reasoning, whether the provider set them apart or left the tags in."""
    content = output.message.content if output.choices else []
    thoughts = [part.reasoning for part in content if isinstance(part, ContentReasoning)]
    tagged, answer = split_reasoning(output.completion)
    return {
        "reply": answer,
        "reasoning": "\n".join([*thoughts, tagged]).strip(),
        "cut_off": bool(output.choices) and output.stop_reason in ("max_tokens", "model_length"),
    }
