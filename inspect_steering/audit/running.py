"""Running tasks so that a killed run resumes, and loses or doubles no trial."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_ai import Task, Tasks, eval_set, task_with
from inspect_ai.log import read_eval_log
from inspect_ai.model import Model

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import url_safe


def run_task_set(jobs: Sequence[tuple[Task, Model]], log_dir: Path, **options: Any) -> None:
    """Run each task on its model, skipping those that have a finished log in `log_dir`."""
    run_eval_set([task_with(task, model=model) for task, model in jobs], log_dir, model=None, **options)


def run_eval_set(tasks: Tasks, log_dir: Path, max_tasks: int = 1, **options: Any) -> None:
    log_dir.mkdir(parents=True, exist_ok=True)
    with url_safe(log_dir) as safe:
        _run_eval_set(tasks, safe, max_tasks=max_tasks, **options)


def _run_eval_set(tasks: Tasks, log_dir: Path, **options: Any) -> None:
    from inspect_steering.engine.engine import release_failed_engines

    _set_aside_spoilt_logs(log_dir)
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
        raise SteeringError(f"{failed.eval.task} failed on {failed.eval.model}: {failed.error.message}")


def _set_aside_spoilt_logs(log_dir: Path) -> None:
    """Make two kinds of task run again: one killed while its log was written, and one that had errored trials."""
    for file in log_dir.glob("*.eval"):
        try:
            log = read_eval_log(file, header_only=True)
        except Exception:
            file.replace(file.with_suffix(".torn"))
            continue
        if (
            log.status == "success"
            and log.results
            and log.results.completed_samples < log.results.total_samples
        ):
            file.replace(file.with_suffix(".errored"))
