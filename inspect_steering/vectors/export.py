"""Making vector files."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from inspect_steering.console import Bars
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.loaded import get_engine
from inspect_steering.errors import PromptTooLong, SteeringError
from inspect_steering.files.settings import validated
from inspect_steering.files.storage import unused_path
from inspect_steering.injection import Injection
from inspect_steering.inputs.concepts import concept_list
from inspect_steering.inputs.pairs import Pair, read_pairs
from inspect_steering.inputs.prompts import read_prompts
from inspect_steering.inputs.sae import decoder_row
from inspect_steering.inputs.trial_settings import Layers
from inspect_steering.inputs.vector_files import SIDES, write_vectors
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.vectors.contrast import Separation, Source, direction, pair_states, separation
from inspect_steering.vectors.states import reference_requests
from inspect_steering.vectors.steering import steering_for

_LETTER = re.compile(r"\(?[A-Za-z]\)?\.?")


def export_concepts(
    out: str | Path,
    base: str | ModelSpec,
    concepts: str | Sequence[str],
    layer: Layers = None,
    method: str = "last_token",
) -> list[str]:
    """Write one vector for each concept, and return their names."""
    base = as_model_spec(base)
    names = concept_list(concepts)
    path, site, layers = _checked(out, base, layer, method)
    engine = get_engine(base)
    with engine.lock, Bars() as bars:
        source, bar = steering_for(engine).concepts, bars.add_task("Concept vectors", total=len(names))
        source.prepare(names, layers, lambda count: bars.advance(bar, count))
        vectors = {name: torch.stack([source.get(name, at, site.method) for at in layers]) for name in names}
    write_vectors(path, vectors, base, layers=layers, method=method, signature=engine.signature())
    return names


def export_contrast(
    out: str | Path,
    base: str | ModelSpec,
    pairs: str | Path,
    layer: Layers = None,
    read: str | None = None,
    questions: str | Path | None = None,
    max_tokens: int = 64,
) -> list[Separation]:
    """Write the mean of positive minus negative over a file of pairs, under that file's name.

    Returns how well it separates pairs that it was not made from, at each layer.

    Args:
        read: `last_token`, or `reply_mean`, which is the default for system prompts.
        questions: A file of questions to ask under each pair of system prompts.
        max_tokens: The limit of the replies that the model writes for `reply_mean`, where the pairs have none.
    """
    base = as_model_spec(base)
    listed = read_pairs(pairs, read_prompts(questions) if questions else None, reference_requests())
    kind = listed[0].kind
    given = {
        "kind": kind,
        "read": read or ("reply_mean" if kind == "system_prompts" else "last_token"),
        "pairs": len(listed),
        "max_tokens": max_tokens,
        "lettered": kind == "answers"
        and all(_LETTER.fullmatch(pair.positive[-1]["content"]) for pair in listed),
    }
    source = validated(Source, given, "vector settings")
    path, _, layers = _checked(out, base, layer)
    engine = get_engine(base)
    with engine.lock:
        require_fit(engine, listed, pairs)
        states = pair_states(engine, listed, source, layers)
    vector, held_out = direction(states), separation(states, listed, layers)
    if not vector.any(dim=1).all():
        raise SteeringError(
            f"The model's states do not differ between the sides of {pairs}, so there is no direction."
        )
    write_vectors(
        path,
        {Path(pairs).stem: vector},
        base,
        layers=layers,
        signature=engine.signature(),
        method="pairs",
        source=source.model_dump_json(),
        separation=json.dumps(list(map(asdict, held_out))),
        **{SIDES: json.dumps(sorted({side for pair in listed for side in pair.hashes}))},
    )
    return held_out


def require_fit(engine: Engine, pairs: Sequence[Pair], path: str | Path) -> None:
    for pair in pairs:
        try:
            for side in (pair.positive, pair.negative):
                engine.require_fits(len(engine.chat.prompt(side).tokens))
        except PromptTooLong as error:
            raise SteeringError(f"{path}: {pair.source} is too long. {error}") from None


def export_feature(out: str | Path, base: str | ModelSpec, sae: str | Path, feature: int, layer: int) -> None:
    """Write one row of a sparse autoencoder's decoder. `layer` is the block on whose output that was trained."""
    base = as_model_spec(base)
    path, _, layers = _checked(out, base, layer)
    vectors = {f"feature_{feature}": decoder_row(sae, feature, base.shape()[1])[None]}
    write_vectors(path, vectors, base, layers=layers, method="sae")


def _checked(
    out: str | Path, base: ModelSpec, layer: object, method: str = "last_token"
) -> tuple[Path, Injection, tuple[int, ...]]:
    path = unused_path(out)
    if path.suffix != ".safetensors":
        raise SteeringError(f"{out} should end in .safetensors.")
    site = validated(Injection, {"noise": 0, "layer": layer, "method": method}, "vector settings")
    return path, site, site.layers(base.shape()[0])
