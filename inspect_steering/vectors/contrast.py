"""A direction from contrasting pairs, and how well it separates pairs that it was not made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import PositiveInt
from scipy.cluster.hierarchy import DisjointSet
from sklearn.metrics import roc_auc_score
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import SteeringError, not_finite
from inspect_steering.files.settings import Settings
from inspect_steering.inputs.pairs import Pair, PairKind, Turns
from inspect_steering.vectors.states import Reading, read_states

FOLDS = 5


class Source(Settings):
    """How a vector was made from pairs. Its file records this, so controls can be made the same way.

    Attributes:
        max_tokens: The limit of a reply that the model has to write for `reply_mean`.
        lettered: The answers are a choice's letters, as in CAA's files.
    """

    kind: PairKind = "prompts"
    read: Literal["last_token", "reply_mean"] = "last_token"
    pairs: PositiveInt = 16
    max_tokens: PositiveInt = 64
    lettered: bool = False


@dataclass(frozen=True)
class Separation:
    """How well a direction separates held-out pairs at one layer.

    Attributes:
        ordered: The pairs whose positive side projects higher than their negative side.
        auroc: The AUROC of positive against negative sides, averaged over the folds.
    """

    layer: int
    ordered: int
    pairs: int
    auroc: float


def pair_states(engine: Engine, pairs: Sequence[Pair], source: Source, layers: Sequence[int]) -> Tensor:
    """The pairs' states as [pair, side, layer, hidden], with the positive side first."""
    sides = [side for pair in pairs for side in (pair.positive, pair.negative)]
    if source.read == "last_token":
        prompts = (engine.chat.prompt(side).tokens for side in sides)
        readings = [Reading(tokens, [len(tokens) - 1]) for tokens in prompts]
    elif source.kind == "answers":
        readings = [_given_reply(engine, side) for side in sides]
    else:
        readings = _written_replies(engine, sides, source.max_tokens)
    return read_states(engine, readings, layers, lambda own: own.mean(dim=0)).unflatten(0, (len(pairs), 2))


def _given_reply(engine: Engine, turns: Turns) -> Reading:
    prompt, lead = engine.chat.prompt(turns), engine.chat.lead_tokens
    reply = prompt.token_map().messages[-1].tokens
    return Reading(
        prompt.tokens, reply[len(lead) :] if prompt.tokens[reply.start :][: len(lead)] == lead else reply
    )


def _written_replies(engine: Engine, sides: Sequence[Turns], max_tokens: int) -> list[Reading]:
    requests = [
        Request(engine.chat.prompt(side).tokens, decoding=Decoding(max_tokens=max_tokens)) for side in sides
    ]
    with engine.adapters.using(None):
        replies = generate(engine, requests)
    readings = []
    for side, reply in zip(sides, replies, strict=True):
        if reply.ended == "not_finite":
            raise not_finite(engine.dtype)
        written = [token for token in reply.tokens if token not in engine.chat.end_tokens]
        if not written:
            raise SteeringError(
                f"The model's reply to {side[-1]['content']!r:.80} is empty, so it has no mean."
            )
        tokens = (reply.request.prompt + written)[: engine.context]
        readings.append(Reading(tokens, range(len(reply.request.prompt), len(tokens))))
    return readings


def direction(states: Tensor) -> Tensor:
    """The mean of positive minus negative, as [layer, hidden]."""
    return (states[:, 0] - states[:, 1]).mean(dim=0)


def pair_groups(pairs: Sequence[Pair]) -> list[int]:
    """A number for each pair, from 0. Pairs that share some text have the same one."""
    groups = DisjointSet(part for pair in pairs for part in pair.parts)
    for first, *others in (pair.parts for pair in pairs):
        for part in others:
            groups.merge(first, part)
    numbers: dict[str, int] = {}
    return [numbers.setdefault(groups[pair.parts[0]], len(numbers)) for pair in pairs]


def separation(states: Tensor, pairs: Sequence[Pair], layers: Sequence[int]) -> list[Separation]:
    """Cross-validate the direction at each layer.

    Pairs that share some text are held out together. The result is empty if that leaves only one group.
    """
    if len(set(groups := pair_groups(pairs))) < 2:
        return []
    folds = torch.tensor(groups) % FOLDS
    ordered, auroc = torch.zeros(len(layers), dtype=torch.long), torch.zeros(len(layers))
    for fold in folds.unique():
        held = states[folds == fold]
        scores = (held * direction(states[folds != fold])).sum(dim=3)
        ordered += (scores[:, 0] > scores[:, 1]).sum(dim=0)
        # Each fold has a direction of its own, so their scores are on different scales.
        labels = [1, 0] * len(held)
        own = [roc_auc_score(labels, column) for column in scores.flatten(0, 1).T.numpy()]
        auroc += torch.tensor(own) * len(held) / len(pairs)
    return [
        Separation(layer, count, len(pairs), area)
        for layer, count, area in zip(layers, ordered.tolist(), auroc.tolist(), strict=True)
    ]
