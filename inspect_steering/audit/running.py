"""Running tasks so that a killed run resumes, and loses or doubles no trial."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task, Tasks, eval_set, task_with
from inspect_ai.log import EvalLog, read_eval_log_sample_summaries
from inspect_ai.model import Model

from inspect_steering.analysis.experiment.arms import arm_of
from inspect_steering.console import Bars
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import url_safe
from inspect_steering.formats.logs import open_log
from inspect_steering.formats.records import EXPERIMENT_KEY, Design


def run_stage(task: Task, model: Model, log_dir: Path, title: str, show: bool, **options: Any) -> None:
    with Bars(show) as bars:
        bars.say(f"{title}: {(trials := len(task.dataset) * (task.epochs or 1)):,} trials")
        with bars.counting(bars.add_task(title, total=trials), trials):
            run_task_set([(task, model)], log_dir, display="none", **options)


def run_task_set(jobs: Sequence[tuple[Task, Model]], log_dir: Path, **options: Any) -> None:
    """Run each of our tasks on its model, unless it has a finished log in `log_dir` with no errored trial."""
    _set_aside(log_dir, ".errored", _has_errored_samples)
    run_eval_set([task_with(task, model=model) for task, model in jobs], log_dir, model=None, **options)


def run_eval_set(tasks: Tasks, log_dir: Path, max_tasks: int = 1, **options: Any) -> None:
    log_dir.mkdir(parents=True, exist_ok=True)
    with url_safe(log_dir) as safe:
        _run_eval_set(tasks, safe, max_tasks=max_tasks, **options)


def _run_eval_set(tasks: Tasks, log_dir: Path, **options: Any) -> None:
    from inspect_steering.engine.loaded import release_failed_engines

    set_aside_torn(log_dir)
    if options.get("display") == "none":
        # Inspect would work out the metrics again every second, for no one to see.
        options.setdefault("score_display", False)
    succeeded, logs = eval_set(
        tasks,
        log_dir=str(log_dir),
        retry_attempts=1,
        retry_wait=0.01,
        retry_immediate=False,
        log_realtime=False,
        log_dir_allow_dirty=True,
        **options,
    )
    # A task that tolerates errors would take a dead engine for a fault of its samples.
    if failure := release_failed_engines():
        raise failure
    if not succeeded:
        failed = next((log for log in logs if log.error), None)
        if failed is None or failed.error is None or failed.status == "cancelled":
            raise KeyboardInterrupt
        raise SteeringError(f"{failed.eval.task} failed {_place_of_failure(failed)}: {failed.error.message}")


def _place_of_failure(log: EvalLog) -> str:
    design = (log.eval.metadata or {}).get(EXPERIMENT_KEY)
    arm = arm_of(log.eval, Design(**design)) if design else None
    # The failure cancels the other samples, which gives them errors too.
    errored = (
        each
        for each in read_eval_log_sample_summaries(log.location)
        if each.error and "Cancelled" not in each.error
    )
    sample = next((f", at sample {each.id}" for each in errored), "")
    return (f"in the arm {arm.name}" if arm else f"on {log.eval.model}") + sample


def set_aside_torn(log_dir: Path) -> None:
    _set_aside(log_dir, ".torn", lambda file: _header(file) is None)


def _set_aside(log_dir: Path, suffix: str, is_spoilt: Callable[[Path], bool]) -> None:
    """Rename the spoilt logs, so that Inspect does not find them and runs their tasks again."""
    for file in filter(is_spoilt, list(log_dir.rglob("*.eval"))):
        file.replace(file.with_suffix(suffix))


def _header(file: Path) -> EvalLog | None:
    """None for a log that was being written when its run was killed."""
    try:
        return open_log(file, header_only=True)
    except SteeringError:
        return None


def _has_errored_samples(file: Path) -> bool:
    log = _header(file)
    return bool(
        log
        and log.status == "success"
        and log.results
        and log.results.completed_samples < log.results.total_samples
    )
