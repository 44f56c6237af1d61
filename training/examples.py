"""Training examples, and the loss on their answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import Row, Site
from inspect_steering.injection import Injection
from inspect_steering.vectors.steering import Steering

DETECTED = "I detect an injected thought about {concept}."
CLEAN = "I do not detect any injected thoughts."
NOISE = "Something was injected, but I cannot make out a concept."


@dataclass(frozen=True)
class Example:
    """A prompt and its answer, with a weight for each answer token. The prompt carries no loss.

    With `like_base`, the target at each token is the base model's distribution, not the token itself.
    """

    prompt: list[int]
    injections: tuple[Injection, ...]
    answer: list[int]
    weights: list[float]
    like_base: bool = False


def summed_loss(engine: Engine, steering: Steering, examples: Sequence[Example]) -> Tensor:
    """The weighted sum of the active adapter's loss over all answer tokens."""
    taught = [example for example in examples if not example.like_base]
    held = [example for example in examples if example.like_base]
    if held:
        with torch.no_grad(), engine.adapters.using(None):
            base = answer_logits(engine, steering, held).log_softmax(dim=1)
    logits = answer_logits(engine, steering, [*taught, *held])
    targets = [token for e in taught for token, weight in zip(e.answer, e.weights, strict=True) if weight]
    for_taught, for_held = logits.split([len(targets), len(logits) - len(targets)])
    losses = [cross_entropy(for_taught, logits.new_tensor(targets, dtype=torch.long), reduction="none")]
    if held:
        losses.append(kl_div(for_held.log_softmax(dim=1), base, log_target=True, reduction="none").sum(dim=1))
    weights = [weight for example in (*taught, *held) for weight in example.weights if weight]
    return torch.cat(losses) @ logits.new_tensor(weights)


def answer_logits(engine: Engine, steering: Steering, examples: Sequence[Example]) -> Tensor:
    """The logits that predict each weighted answer token. Tokens after the last of those are never run."""
    rows = []
    wanted: list[Site] = []
    for example in examples:
        start = len(example.prompt)
        weighted = [index for index, weight in enumerate(example.weights) if weight]
        edits = tuple(edit for injection in example.injections for edit in steering.edits(injection, start))
        rows.append(Row(example.prompt + example.answer[: weighted[-1]], edits))
        wanted += [(rows[-1], start - 1 + index) for index in weighted]
    return engine.start(rows).advance(wanted).logits.float()
