"""Which tasks an audit runs on each model."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from inspect import signature

from inspect_ai import Task, task_with
from inspect_ai.model import GenerateConfig

from inspect_steering.errors import NothingToSteer, SteeringError, one_of
from inspect_steering.inputs.trial_settings import STEERING, TrialSettings
from inspect_steering.tasks import TASKS, Suite, TaskEntry

logger = logging.getLogger(__name__)


def suite_tasks(suite: str, settings: TrialSettings, blocks: int, has_adapter: bool) -> list[Task]:
    """`blocks` is how many the model has."""
    if suite not in list(Suite):
        raise SteeringError(f"Unknown suite {suite!r}. {one_of(suite, list(Suite))}")
    tasks: list[Task] = []
    for entry in TASKS.values():
        if suite in entry.suites and (has_adapter or not entry.needs_adapter):
            try:
                tasks += _task(entry, settings, blocks)
            except NothingToSteer as error:
                # An audit needs its first task. If a later one cannot run, the verdict says what is missing.
                if not tasks:
                    raise
                logger.warning("%s It is left out.", error)
    return tasks


def later_look(settings: TrialSettings, look: int, blocks: int) -> Task | None:
    """The task that asks more prompts, or None if none are left."""
    with suppress(NothingToSteer):
        return suite_tasks("standard", replace(settings, look=look), blocks, has_adapter=False)[0]
    return None


def _task(entry: TaskEntry, settings: TrialSettings, blocks: int) -> Iterator[Task]:
    """A task gets the steering settings that it has arguments for, unless its file has `audit_arguments`."""
    build = entry.load_task()
    if choose := getattr(entry.load_file(), "audit_arguments", None):
        arguments = choose(settings, blocks)
    else:
        usual = settings.given(*STEERING, "trials", "max_tokens")
        arguments = {name: value for name, value in usual.items() if name in signature(build).parameters}
    if arguments is None:
        return
    task = build(**arguments)
    limits = GenerateConfig(max_tokens=settings.max_tokens, reasoning_tokens=settings.reasoning_tokens)
    reads_only_logits = task.config.max_tokens == 1 and "max_tokens" not in arguments
    yield (
        task
        if reads_only_logits or entry.keeps_token_limit
        else task_with(task, config=task.config.merge(limits))
    )
