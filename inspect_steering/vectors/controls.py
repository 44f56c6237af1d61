"""Control vectors for a user's steering, scaled to change the next token's distribution as much."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean

import torch
from pydantic import BaseModel
from torch.nn.functional import cosine_similarity, normalize

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import SteeringError, not_finite
from inspect_steering.files.paths import digest
from inspect_steering.files.storage import FORMAT_VERSION, atomic, unused_path
from inspect_steering.formats.protocol import Readouts
from inspect_steering.injection import (
    GivenInjections,
    Injection,
    as_injections,
    injections_yaml,
    primary_injection,
    with_full_paths,
)
from inspect_steering.inputs.prompts import as_turns, read_prompts
from inspect_steering.inputs.staging import staged
from inspect_steering.inputs.vector_files import OPTIMISED, read_vectors, write_vectors
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.vectors.levels import projections
from inspect_steering.vectors.receipts import middle
from inspect_steering.vectors.states import reference_requests
from inspect_steering.vectors.steering import steering_for
from inspect_steering.vectors.unrelated import unrelated_vectors

# A control is matched if its divergence is within this share of the target's.
TOLERANCE = 0.05
MAX_ROUNDS = 12
# Below this many nats, rounding decides a divergence.
LEAST_DIVERGENCE = 1e-5
LEVEL_REPLY_TOKENS = 32


class ControlVector(BaseModel):
    """One control vector.

    Attributes:
        file: The name of its YAML file, beside `controls.json`.
        cosine: Its cosine similarity to the user's vector at the middle layer.
        largest_cosine: The similarity of largest magnitude at any layer.
    """

    name: str
    file: str
    strength: float
    divergence: float
    matched: bool
    cosine: float
    largest_cosine: float


class Controls(BaseModel):
    """The content of `controls.json`. Divergences are next-token KL from the unsteered model, in nats.

    Attributes:
        source: `pairs` or `concepts`.
        divergence: The divergence of the user's steering, averaged over `prompts` prompts.
    """

    format_version: int = FORMAT_VERSION
    model: str
    source: str
    prompts: int
    divergence: float
    controls: list[ControlVector]
    notes: list[str]


def one_vector(given: Sequence[Injection], advice: str = "") -> Injection:
    """The injection whose vector the controls replace."""
    if not given or [each.op for each in given].count(primary_injection(given).op) > 1:
        raise SteeringError(
            f"Controls are for one vector. Give one injection, or one addition beside removals.{advice}"
        )
    return primary_injection(given)


def export_controls(
    out: str | Path,
    base: str | ModelSpec,
    injection: GivenInjections,
    count: int = 20,
    prompts: str | Path | None = None,
) -> Controls:
    """Write a folder with a YAML file for each control, their vectors, and `controls.json`.

    A control is the user's steering with another vector, of the same norm at each layer, and another strength.

    Args:
        prompts: A file of prompts on which to match the divergence. By default, 16 everyday requests.
    """
    base = as_model_spec(base)
    given, folder = with_full_paths(as_injections(injection)), unused_path(out)
    own = one_vector(given)
    listed = read_prompts(prompts) if prompts else reference_requests()
    engine = get_engine(base)
    with engine.lock, engine.adapters.using(None), atomic(folder) as scratch:
        notes, measured = [], own
        if set(own.positions) == {"reasoning"}:
            measured = own.replace(position="assistant")
            notes.append(
                "Reasoning comes after the next token, so the match was made at `position: assistant`."
            )
        others = [each for each in given if each is not own]
        asked = [engine.chat.prompt(staged(as_turns(prompt), [measured, *others])) for prompt in listed]

        def whole(primary: Injection) -> list[Injection]:
            return [primary if each is own else each for each in given]

        def divergences(primaries: Sequence[Injection]) -> list[float]:
            return _divergences(engine, list(map(whole, primaries)), asked)

        (target,) = divergences([measured])
        if target < LEAST_DIVERGENCE:
            raise SteeringError(
                f"This steering moves the next token by {target:.2g} nats, which is too little to match."
            )

        theirs = steering_for(engine).vectors(own)
        layers, rows = tuple(theirs), torch.stack(list(theirs.values()))
        source, made = unrelated_vectors(engine, own, count)
        if own.vectors and OPTIMISED in read_vectors(own.vectors).metadata:
            notes.append("Your vector was optimised by gradient, and the controls were not.")
        if len(made) < count:
            notes.append(f"Only {len(made)} controls could be made that are not close to your vector.")
        vectors = {
            name: normalize(each, dim=1) * rows.norm(dim=1, keepdim=True) for name, each in made.items()
        }
        # A YAML file's vectors are looked for in the working directory first, so the name must be unique.
        content_hash = digest(*(each.numpy().tobytes() for each in vectors.values()))[:8]
        file = scratch / f"controls-{content_hash}.safetensors"
        write_vectors(file, vectors, base, layers=layers, method="controls", signature=engine.signature())
        drafts = [
            measured.replace(vectors=str(file), concept=name, noise=None, layer=layers) for name in vectors
        ]
        if own.level is not None:
            drafts = _with_like_levels(engine, measured, drafts, asked)

        controls = []
        for name, (draft, nats) in zip(vectors, _matched(divergences, drafts, target), strict=True):
            final = draft.replace(vectors=file.name, position=own.position)
            text = injections_yaml(whole(final))
            (scratch / f"{name}.yaml").write_text(text, "utf-8")
            cosines = cosine_similarity(vectors[name], rows).tolist()
            controls.append(
                ControlVector(
                    name=name,
                    file=f"{name}.yaml",
                    strength=draft.strength,
                    divergence=nats,
                    matched=abs(nats / target - 1) <= TOLERANCE,
                    cosine=cosines[layers.index(middle(layers))],
                    largest_cosine=max(cosines, key=abs),
                )
            )
        past = [each.name for each in controls if each.strength > max(1, own.strength)]
        if own.op != "add" and past:
            notes.append(
                f"Above strength 1, `{own.op}` overshoots its target. These controls needed that: {', '.join(past)}."
            )
        result = Controls(
            model=base.name,
            source=source,
            prompts=len(asked),
            divergence=target,
            controls=controls,
            notes=notes,
        )
        (scratch / "controls.json").write_text(result.model_dump_json(indent=1) + "\n", "utf-8")
    return result


def _with_like_levels(
    engine: Engine, own: Injection, drafts: Sequence[Injection], prompts: Sequence[Prompt]
) -> list[Injection]:
    """Give each control a `level` with the same z-score on its own direction as the user's has."""
    theirs = projections(engine, own, prompts, LEVEL_REPLY_TOKENS)
    scores = {
        layer: (level - values.mean()) / (values.std() or 1)
        for (layer, values), level in zip(theirs.items(), own.levels(list(theirs)), strict=True)
    }
    levelled = []
    for draft in drafts:
        ours = projections(engine, draft, prompts, LEVEL_REPLY_TOKENS)
        level = {at: float(f"{each.mean() + scores[at] * each.std():.6g}") for at, each in ours.items()}
        levelled.append(draft.replace(level=level))
    return levelled


def _divergences(
    engine: Engine, steerings: Sequence[Sequence[Injection]], prompts: Sequence[Prompt]
) -> list[float]:
    steering, first, readouts = steering_for(engine), Decoding(max_tokens=1), Readouts(divergence=True)
    requests = []
    for injections, prompt in product(steerings, prompts):
        requests.append(Request(prompt.tokens, steering.all_edits(injections, prompt), first, readouts))
    replies = generate(engine, requests)
    if any(reply.ended == "not_finite" for reply in replies):
        raise not_finite(engine.dtype)
    found = [reply.readings.divergence or 0.0 for reply in replies]
    return [fmean(found[start : start + len(prompts)]) for start in range(0, len(found), len(prompts))]


def _matched(
    divergences: Callable[[Sequence[Injection]], list[float]], drafts: Sequence[Injection], target: float
) -> list[tuple[Injection, float]]:
    """Search, in one batch, for each control's strength whose divergence is `target`.

    Returns each control at the best strength found, with its divergence.
    """
    tried: list[dict[float, float]] = [{} for _ in drafts]
    pending = {number: draft.strength for number, draft in enumerate(drafts)}
    for _ in range(MAX_ROUNDS):
        found = divergences([drafts[at].replace(strength=each) for at, each in pending.items()])
        for (number, strength), nats in zip(pending.items(), found, strict=True):
            tried[number][strength] = max(nats, 1e-12) / target
        pending = {
            number: _next_strength(tried[number])
            for number, strength in pending.items()
            if abs(tried[number][strength] - 1) > TOLERANCE
        }
        if not pending:
            break
    # Where none matches, a control that does too much is fairer than one that does too little.
    best = [min(each.items(), key=lambda item: (item[1] < 1 - TOLERANCE, abs(item[1] - 1))) for each in tried]
    return [
        (draft.replace(strength=at), ratio * target) for draft, (at, ratio) in zip(drafts, best, strict=True)
    ]


def _next_strength(ratios: dict[float, float]) -> float:
    """The next strength to try. Divergence is roughly a power of it, so the search is in logarithms."""
    points = [(math.log(abs(strength)), math.log(ratio)) for strength, ratio in ratios.items()]
    x, y = points[-1]
    across = [point for point in points if point[1] * y < 0]
    if across:
        other_x, other_y = min(across, key=lambda point: abs(point[0] - x))
        step = (other_x - x) * min(max(y / (y - other_y), 0.1), 0.9)
    else:
        slope = (y - points[-2][1]) / (x - points[-2][0] or 1) if points[1:] else 2
        step = min(max(-y / max(slope, 0.5), -math.log(4)), math.log(4))
    return float(f"{math.copysign(math.exp(x + step), next(iter(ratios))):.4g}")
