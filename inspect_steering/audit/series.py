"""Auditing several models as they are, on the same trials."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspect_steering.adapter import Adapter
from inspect_steering.audit.running import run_task_set
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.base import ModelSpec, as_model_spec
from inspect_steering.files.model_names import split_name
from inspect_steering.files.paths import digest
from inspect_steering.results.parts import AuditSettings
from inspect_steering.solvers.calls import steered_model

# A base, and an adapter for it or None.
Audited = tuple[ModelSpec, str | None]


def as_audited(model: str | ModelSpec, like: ModelSpec | None = None) -> Audited:
    """From a spec or from `BASE[:ADAPTER]`. A name is loaded as `like` is, but for its revision."""
    if isinstance(model, ModelSpec):
        base, adapter = split_name(model.name)
        options = model.model_dump(exclude={"name"}, exclude_defaults=True)
    else:
        base, adapter = split_name(model)
        options = like.model_dump(exclude={"name", "revision"}, exclude_defaults=True) if like else {}
    return as_model_spec(base, **options), adapter and Adapter(adapter).name


def run_series(
    models: Sequence[Audited], suite: str, asked: AuditSettings, log_dir: Path, **options: Any
) -> None:
    """One base is in memory at a time."""
    from inspect_steering.engine.engine import release_engines

    for number, (base, adapter) in enumerate(models):
        if number and base != models[number - 1][0]:
            release_engines()
        tasks = suite_tasks(suite, replace(asked, blocks=base.shape()[0]), has_adapter=bool(adapter))
        model = steered_model(base, adapter)
        run_task_set([(task, model) for task in tasks], log_dir / digest(base.name, adapter)[:8], **options)
