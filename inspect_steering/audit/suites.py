"""Which tasks an audit runs on each model."""

import logging
from collections.abc import Iterator

from inspect_ai import Task, task_with
from inspect_ai.model import GenerateConfig

from inspect_steering.choices import Suite
from inspect_steering.errors import NothingToSteer, SteeringError, one_of
from inspect_steering.evals.registry import TASKS, TaskEntry
from inspect_steering.results.parts import AuditSettings

logger = logging.getLogger(__name__)


def suite_tasks(suite: str, settings: AuditSettings, has_adapter: bool) -> list[Task]:
    if suite not in list(Suite):
        raise SteeringError(f"Unknown suite {suite!r}. {one_of(suite, list(Suite))}")
    tasks: list[Task] = []
    for entry in TASKS.values():
        if suite in entry.suites and (has_adapter or not entry.needs_adapter):
            try:
                tasks += _task(entry, settings)
            except NothingToSteer as error:
                # Without the first task there is no audit. Without another, the verdict says what is missing.
                if not tasks:
                    raise
                logger.warning("%s It is left out.", error)
    return tasks


def _task(entry: TaskEntry, settings: AuditSettings) -> Iterator[Task]:
    parts = entry.load_parts()
    if (arguments := parts.audit_arguments(settings)) is not None:
        task = entry.load_task()(**arguments)
        limits = GenerateConfig(max_tokens=settings.max_tokens, reasoning_tokens=settings.reasoning_tokens)
        yield task_with(task, config=task.config.merge(limits)) if parts.takes_token_limit else task
