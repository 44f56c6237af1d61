"""Keeps an adapter from turning up its own dose.

A relative strength is a share of the state's norm. Left free, an adapter on the blocks up to the injection more
than doubles that norm, and so gets over twice the base's dose at the same strength. Under an absolute strength it
gains as much by shrinking the norm.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.injection import Injection
from inspect_steering.training.examples import Example
from inspect_steering.vectors.states import Reading, read_states

# Beside a weight of 1 for an answer's token. This holds the norm to within a few percent.
WEIGHT = 300.0


def can_be_held(injection: Injection) -> bool:
    """Whether it is on the tokens that answer. The norms of a prompt's own tokens vary too much to be held."""
    return injection.text is None and set(injection.positions) <= {"final", "persistent", "assistant"}


class NormPenalty:
    """On clean examples, holds the norm of each answering token's state at the base's usual one for that token."""

    def __init__(self, engine: EmbeddedEngine, layers: Sequence[int], examples: Sequence[Example]) -> None:
        self.layers = layers
        held = [(key, reading) for _, key, reading in _held_tokens(examples)]
        norms = read_states(
            engine, [each for _, each in held], layers, lambda states: states[0].norm(dim=1).log()
        )
        by_key = defaultdict(list)
        for (key, _), norm in zip(held, norms, strict=True):
            by_key[key].append(norm)
        self._usual = {key: torch.stack(each).mean(dim=0) for key, each in by_key.items()}

    def __call__(self, examples: Sequence[Example], states: Mapping[int, Tensor]) -> Tensor:
        """`states` has a row for each target of the examples, in order."""
        usual = {row: self._usual[key] for row, key, _ in _held_tokens(examples) if key in self._usual}
        first = states[self.layers[0]]
        if not usual:
            return first[:0].sum()
        norms = [states[layer][list(usual)].float().norm(dim=1).to(first.device) for layer in self.layers]
        gaps = torch.stack(norms, dim=1).log() - torch.stack(list(usual.values())).to(first.device)
        return WEIGHT * gaps.square().sum()


def _held_tokens(examples: Sequence[Example]) -> Iterator[tuple[int, Hashable, Reading]]:
    """Each held target's row, what it shares a usual norm with, and its text. An ordinary reply has its first held."""
    targets = ((example, target) for example in examples for target in example.targets)
    for row, (example, target) in enumerate(targets):
        is_ordinary = example.kl_targets is not None
        if not example.injections and (not is_ordinary or target == example.targets[0]):
            tokens = example.tokens[: target.position + 1]
            yield row, (is_ordinary, tokens[-1]), Reading(tokens, [target.position])
