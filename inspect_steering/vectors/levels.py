"""Taking a `level` from the model's own projections on the user's prompts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import ENDLESS
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import SteeringError, not_finite
from inspect_steering.files.storage import unused_path, write_text
from inspect_steering.injection import (
    LEVELLED_OPS,
    GivenInjections,
    Injection,
    as_injections,
    injections_yaml,
    load_injections,
    with_full_paths,
)
from inspect_steering.inputs.prompts import as_turns, read_prompts
from inspect_steering.models.base import ModelSpec, as_model_spec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.vectors.steering import steering_for


def projections(
    engine: Engine, injection: Injection, prompts: Sequence[Prompt], max_tokens: int
) -> dict[int, np.ndarray]:
    """At each layer, the unsteered base's projections on the injection's direction, at the tokens that it edits.

    Replies are greedy. The first token is left out, since its state is an outlier.
    """
    steering, requests = steering_for(engine), []
    for prompt in prompts:
        edits = steering.edits(injection.replace(strength=0), prompt)
        tokens = edits[0].tokens
        replies = tokens.reasoning or any(run.stop == ENDLESS for run in tokens.runs)
        decoding = Decoding(max_tokens=max_tokens if replies else 1)
        requests.append(Request(prompt.tokens, edits, decoding, in_reasoning=prompt.in_reasoning))
    with engine.adapters.using(None):
        rows = [reply.row for reply in generate(engine, requests)]
    found = {}
    for number, edit in enumerate(rows[0].edits):
        measured = (row.measured(number) for row in rows)
        found[edit.layer] = np.concatenate([values[positions > 0, 2] for positions, values in measured])
        if not len(found[edit.layer]):
            raise SteeringError(f"No token of these prompts matches {injection.describe_tokens()}.")
        if not np.isfinite(found[edit.layer]).all():
            raise not_finite(engine.dtype)
    return found


def export_levels(
    out: str | Path,
    base: str | ModelSpec,
    injection: GivenInjections,
    prompts: str | Path,
    percentile: float,
    max_tokens: int = 64,
) -> tuple[Injection, ...]:
    """Write the injection as YAML, with each layer's `level` at a percentile of the model's own projections."""
    base = as_model_spec(base)
    if not (0 <= percentile <= 100 and max_tokens > 0):
        raise SteeringError(
            f"percentile is {percentile} and max_tokens {max_tokens}. Allowed: 0 to 100, and 1 or more."
        )
    given = (
        load_injections(injection, level=0) if isinstance(injection, str | Path) else as_injections(injection)
    )
    if all(each.level is None for each in given):
        raise SteeringError(f"No injection here takes a level. Set `op` to one of {', '.join(LEVELLED_OPS)}.")
    path, listed, engine = unused_path(out), read_prompts(prompts), get_engine(base)
    asked = [engine.chat.prompt(as_turns(prompt)) for prompt in listed]

    def levelled(each: Injection) -> Injection:
        found = projections(engine, each.replace(level=0), asked, max_tokens)
        return each.replace(
            level={at: float(f"{np.percentile(own, percentile):.6g}") for at, own in found.items()}
        )

    with engine.lock:
        done = tuple(each if each.level is None else levelled(each) for each in with_full_paths(given))
    write_text(path, injections_yaml(done))
    return done
