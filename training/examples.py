"""Training examples, and the loss on their answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.probes import divergence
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
    `pooled` answer tokens may be computed once for all examples on the prompt (see `Row`).
    """

    prompt: list[int]
    injections: tuple[Injection, ...]
    answer: list[int]
    weights: list[float]
    like_base: bool = False
    pooled: range = range(0)


def loss_and_gradients(
    engine: Engine, steering: Steering, examples: Sequence[Example], scale: float
) -> Tensor:
    """The active adapter's weighted loss over all answer tokens, times `scale`. Adds to its gradients.

    The gradient at the logits is written out (probabilities minus targets). Autograd would make several
    copies of the logits for it, and they are the largest tensor of a step.
    """
    taught = [example for example in examples if not example.like_base]
    held = [example for example in examples if example.like_base]
    if held:
        with torch.no_grad(), engine.adapters.using(None):
            base = answer_logits(engine, steering, held).log_softmax(dim=1)
    logits = answer_logits(engine, steering, [*taught, *held])
    tokens = [token for e in taught for token, weight in zip(e.answer, e.weights, strict=True) if weight]
    targets = torch.arange(len(tokens)), torch.tensor(tokens, dtype=torch.long)
    weights = scale * logits.new_tensor([w for example in (*taught, *held) for w in example.weights if w])

    logprobs = logits.detach().log_softmax(dim=1)
    losses = [-logprobs[targets], *([divergence(base, logprobs[len(tokens) :])] if held else [])]
    gradient = logprobs.exp_()
    gradient[targets] -= 1
    if held:
        gradient[len(tokens) :] -= base.exp()
    logits.backward(gradient.mul_(weights[:, None]))
    return torch.cat(losses) @ weights


def answer_logits(engine: Engine, steering: Steering, examples: Sequence[Example]) -> Tensor:
    """The logits that predict each weighted answer token. Tokens after the last of those are never run."""
    rows = []
    wanted: list[Site] = []
    for example in examples:
        start = len(example.prompt)
        weighted = [index for index, weight in enumerate(example.weights) if weight]
        edits = tuple(edit for injection in example.injections for edit in steering.edits(injection, start))
        pooled = range(start + example.pooled.start, start + example.pooled.stop)
        rows.append(Row(example.prompt + example.answer[: weighted[-1]], edits, pooled))
        wanted += [(rows[-1], start - 1 + index) for index in weighted]
    return engine.start(rows).advance(wanted).logits.float()
