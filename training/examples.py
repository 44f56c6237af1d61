"""Training examples, and the loss on their answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os.path import commonprefix
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.passes import Output
from inspect_steering.engine.rows import RowToken
from inspect_steering.errors import NothingToSteer
from inspect_steering.injection import Injection
from inspect_steering.models.chat.chat import Chat, Prompt
from inspect_steering.training.pooling import PooledRow, PoolingTree
from inspect_steering.vectors.steering import Steering

if TYPE_CHECKING:
    from inspect_steering.training.norm_penalty import NormPenalty

DETECTED = "I detect an injected thought about {concept}."
CLEAN = "I do not detect any injected thoughts."
DENIAL_OPENING = "I do not"
# The answer to noise differs from a report only in the concept's place. If it began differently, the first
# token would have to tell noise from a concept too, and more clean prompts would get a report.
NO_CONCEPT = "something"
NOISE = DETECTED.format(concept=NO_CONCEPT)


def decision_tokens(chat: Chat) -> int:
    """How many tokens of an answer it takes to tell a report from a denial."""
    return len(_common_start(chat, CLEAN, DETECTED)) + 1


def lead_tokens(chat: Chat) -> list[int]:
    """What every answer starts with, such as an empty reasoning block."""
    return _common_start(chat, "Yes", "No")


def first_token(chat: Chat, word: str) -> int:
    return chat.reply(word)[len(lead_tokens(chat))]


def _common_start(chat: Chat, *texts: str) -> list[int]:
    replies: Any = list(map(chat.reply, texts))
    return list(commonprefix(replies))


@dataclass(frozen=True)
class Distributions:
    """At each token of an answer, the base's likeliest tokens and their probabilities, as [token, k]."""

    tokens: Tensor
    probabilities: Tensor


class Target(NamedTuple):
    """The token that the logits at `position` should predict."""

    position: int
    token: int
    weight: float


@dataclass(frozen=True)
class Example:
    """A prompt and its answer, with a loss weight for each token of the answer.

    Attributes:
        kl_targets: If given, the loss is the KL divergence from these, in place of cross-entropy on the answer.
        pooled: Tokens, counted from the answer's first, that may be computed once for all examples on the
            prompt (see pooling.py).
    """

    prompt: Prompt
    injections: tuple[Injection, ...]
    answer: list[int]
    weights: list[float]
    kl_targets: Distributions | None = None
    pooled: range = range(0)

    @cached_property
    def targets(self) -> list[Target]:
        last = len(self.prompt.tokens) - 1
        taught = enumerate(zip(self.answer, self.weights, strict=True), last)
        return [Target(at, token, weight) for at, (token, weight) in taught if weight]

    @cached_property
    def tokens(self) -> list[int]:
        """Those after the last target are never run."""
        return (self.prompt.tokens + self.answer)[: self.targets[-1].position + 1]

    def scaled(self, factor: float) -> "Example":
        return replace(self, weights=[weight * factor for weight in self.weights])


def loss_and_gradients(
    engine: EmbeddedEngine,
    steering: Steering,
    examples: Sequence[Example],
    scale: float,
    bfloat16: bool = False,
    penalty: "NormPenalty | None" = None,
) -> Tensor:
    """The active adapter's weighted loss over all answer tokens, times `scale`. Adds to its gradients.

    The loss is cross-entropy, or for examples with `kl_targets` the KL divergence from the base model, with
    all tokens outside its top k counted as one. The gradient at the logits is computed by hand, because
    autograd would make several copies of the logits, which are the largest tensor of a step.
    With `bfloat16`, a CPU multiplies matrices in that type; the weights and the loss keep their own.
    """
    taught = [example for example in examples if not example.kl_targets]
    held = [example for example in examples if example.kl_targets]
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        output = _run(engine, steering, [*taught, *held], penalty.layers if penalty else ())
    logits = output.logits.float()
    weights = scale * logits.new_tensor([each.weight for e in (*taught, *held) for each in e.targets])
    tokens = [each.token for example in taught for each in example.targets]
    targets = torch.arange(len(tokens)), torch.tensor(tokens, dtype=torch.long)

    gradient = logits.detach().softmax(dim=1)
    losses = [-gradient[targets].clamp(min=1e-30).log()]
    gradient[targets] -= 1
    if bases := [example.kl_targets for example in held if example.kl_targets]:
        listed = torch.cat([base.tokens for base in bases]).to(logits.device)
        theirs = torch.cat([base.probabilities for base in bases]).to(logits.device)
        probabilities = gradient[len(tokens) :]
        ours = probabilities.gather(1, listed)
        our_rest, their_rest = (
            (1 - part.sum(dim=1, keepdim=True)).clamp(min=1e-6) for part in (ours, theirs)
        )
        probabilities.mul_(1 - their_rest / our_rest).scatter_(1, listed, ours - theirs)
        whole, base = torch.cat([ours, our_rest], dim=1), torch.cat([theirs, their_rest], dim=1)
        losses.append(kl_div(whole.clamp(min=1e-30).log(), base, reduction="none").sum(dim=1))
    if penalty:
        # The two share one backward pass.
        added = scale * penalty([*taught, *held], output.states)
        torch.autograd.backward([logits, added], [gradient.mul_(weights[:, None]), None])
    else:
        logits.backward(gradient.mul_(weights[:, None]))
    return torch.cat(losses) @ weights


def answer_logits(engine: EmbeddedEngine, steering: Steering, examples: Sequence[Example]) -> Tensor:
    """The logits that predict each example's targets."""
    return _run(engine, steering, examples, ()).logits.float()


def _run(
    engine: EmbeddedEngine, steering: Steering, examples: Sequence[Example], read: Sequence[int]
) -> Output:
    rows = []
    wanted: list[RowToken] = []
    for example in examples:
        start = len(example.prompt.tokens)
        edits = steering.all_edits(example.injections, example.prompt)
        pooled = range(start + example.pooled.start, start + example.pooled.stop)
        rows.append(PooledRow(example.tokens, edits, pooled=pooled))
        if not all(rows[-1].positions(edit, 0, start + len(example.answer)) for edit in edits):
            raise NothingToSteer("The steering's position matches no token of a training example.")
        wanted += [(rows[-1], each.position) for each in example.targets]
    return engine.start(rows, tree_type=PoolingTree).advance(wanted, read)
