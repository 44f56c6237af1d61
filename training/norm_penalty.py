"""Keeps an adapter from turning up its own dose.

A relative strength is a share of the state's norm. Left free, an adapter on the blocks up to the injection more
than doubles that norm, and so gets over twice the base's dose at the same strength. Under an absolute strength it
gains as much by shrinking the norm.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.training.examples import Example
from inspect_steering.vectors.states import Reading, read_states

# Beside a weight of 1 for an answer's token. This holds the norm to within a few percent.
WEIGHT = 300.0


class NormPenalty:
    """On clean examples, holds the norm of each answering token's state at the base's usual one for that token."""

    def __init__(self, engine: EmbeddedEngine, layers: Sequence[int], examples: Sequence[Example]) -> None:
        self.layers = layers
        readings = [
            Reading(example.tokens[: target.position + 1], [target.position])
            for example in filter(_is_held, examples)
            for target in example.targets
        ]
        norms = read_states(engine, readings, layers, lambda states: states[0].norm(dim=1).log())
        by_token = defaultdict(list)
        for reading, norm in zip(readings, norms, strict=True):
            by_token[reading.tokens[-1]].append(norm)
        self._usual = {token: torch.stack(each).mean(dim=0) for token, each in by_token.items()}

    def __call__(self, examples: Sequence[Example], states: Mapping[int, Tensor]) -> Tensor:
        """`states` has a row for each target of the examples, in order."""
        usual = dict(self._held(examples))
        first = states[self.layers[0]]
        if not usual:
            return first[:0].sum()
        norms = [states[layer][list(usual)].float().norm(dim=1).to(first.device) for layer in self.layers]
        gaps = torch.stack(norms, dim=1).log() - torch.stack(list(usual.values())).to(first.device)
        return WEIGHT * gaps.square().sum()

    def _held(self, examples: Sequence[Example]) -> Iterator[tuple[int, Tensor]]:
        targets = ((example, target) for example in examples for target in example.targets)
        for row, (example, target) in enumerate(targets):
            if _is_held(example) and (token := example.tokens[target.position]) in self._usual:
                yield row, self._usual[token]


def _is_held(example: Example) -> bool:
    return not (example.injections or example.kl_targets)
