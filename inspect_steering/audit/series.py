"""Auditing several models as they are, on the same trials."""

from collections.abc import Sequence
from pathlib import Path, PurePath

from inspect_steering.audit.stages import Stages
from inspect_steering.files.paths import digest
from inspect_steering.injection import Injection
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.models.names import split_name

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


def sharing_vectors(models: Sequence[Audited], injections: Sequence[Injection]) -> list[Audited]:
    """Let every checkpoint of a series use a vector file that was made from one of them."""
    from inspect_steering.inputs.vector_files import read_vectors

    bases, files = (
        {base for base, _ in models},
        [read_vectors(each.vectors) for each in injections if each.vectors],
    )
    if len(bases) == 1 or not files or not all(any(map(file.is_for, bases)) for file in files):
        return list(models)
    return [
        (base.model_copy(update={"any_base": base.any_base or "vectors"}), adapter)
        for base, adapter in models
    ]


def run_series(models: Sequence[Audited], stages: Stages, log_dir: Path) -> None:
    """One base is in memory at a time."""
    from inspect_steering.engine.loaded import release_engines

    for number, (base, adapter) in enumerate(models):
        if number and base != models[number - 1][0]:
            release_engines()
        stages.run(
            base, adapter, log_dir / digest(base.name, adapter)[:8], PurePath(adapter or base.name).name
        )
