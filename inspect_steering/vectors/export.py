"""Making vector files."""

from collections.abc import Sequence
from pathlib import Path

import torch

from inspect_steering.base import ModelSpec
from inspect_steering.concepts import concept_list
from inspect_steering.console import progress_bars
from inspect_steering.engine.engine import get_engine
from inspect_steering.errors import SteeringError
from inspect_steering.files.lists import read_records
from inspect_steering.files.paths import user_path
from inspect_steering.files.settings import validated
from inspect_steering.injection import Injection
from inspect_steering.vectors.extraction import contrast_vector
from inspect_steering.vectors.files import write_vectors
from inspect_steering.vectors.steering import steering_for


def export_concepts(
    out: str | Path,
    base: ModelSpec,
    concepts: str | Sequence[str],
    layer: int | Sequence[int] | None = None,
    method: str = "last_token",
) -> list[str]:
    """Write one vector for each concept, and return their names."""
    names = concept_list(concepts)
    path, site, layers = _checked(out, base, layer, method)
    engine = get_engine(base)
    with engine.lock, progress_bars() as bars:
        source, bar = steering_for(engine).concepts, bars.add_task("Concept vectors", total=len(names))
        source.prepare(names, layers, lambda count: bars.advance(bar, count))
        vectors = {name: torch.stack([source.get(name, at, site.method) for at in layers]) for name in names}
    write_vectors(path, vectors, model=base.name, revision=base.version(), layers=layers, method=method)
    return names


def export_contrast(
    out: str | Path, base: ModelSpec, pairs: str | Path, layer: int | Sequence[int] | None = None
) -> list[str]:
    """Write the mean of `positive` minus `negative` over a file of prompts, under that file's name."""
    prompts = [
        (record["positive"], record["negative"]) for record in read_records(pairs, ["positive", "negative"])
    ]
    if all(positive == negative for positive, negative in prompts):
        raise SteeringError(f"{pairs}: the two prompts of every pair are the same, so there is no direction.")
    path, _, layers = _checked(out, base, layer, "last_token")
    engine = get_engine(base)
    with engine.lock:
        vectors = {Path(pairs).stem: contrast_vector(engine, prompts, layers)}
    write_vectors(path, vectors, model=base.name, revision=base.version(), layers=layers, method="pairs")
    return list(vectors)


def _checked(
    out: str | Path, base: ModelSpec, layer: object, method: str
) -> tuple[Path, Injection, tuple[int, ...]]:
    path = user_path(out)
    if path.suffix != ".safetensors":
        raise SteeringError(f"{out} should end in .safetensors.")
    if path.exists():
        raise SteeringError(f"{out} exists, and logs may refer to it. Delete it, or choose another --out.")
    site = validated(Injection, {"noise": 0, "layer": layer, "method": method}, "vector settings")
    return path, site, site.layers(base.shape()[0])
