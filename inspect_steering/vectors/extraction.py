"""Reading vectors from the base model, at the very site where they are injected."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

import torch
from torch import Tensor

from inspect_steering.concepts import NEUTRAL
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import Row
from inspect_steering.errors import not_finite
from inspect_steering.injection import Method
from inspect_steering.vectors.cache import StateCache

TEMPLATE = "Tell me about {concept}."
METHODS: tuple[Method, ...] = get_args(Method)
# Concepts are read and saved in groups of this many: small enough for a CPU's cache, and to lose to a crash.
GROUP = 256


@dataclass
class _Reading:
    tokens: list[int]
    positions: list[int]


def _read(engine: Engine, readings: Sequence[_Reading], layers: Sequence[int]) -> Tensor:
    """The base model's states, as [reading, position, layer, hidden]."""

    def run(batch: list[_Reading]) -> list[Tensor]:
        rows = [Row(reading.tokens) for reading in batch]
        wanted = [(row, at) for row, reading in zip(rows, batch, strict=True) for at in reading.positions]
        states = engine.start(rows).advance(wanted, read=layers, logits=False).states
        stacked = torch.stack([states[layer].float().cpu() for layer in layers], dim=1)
        return list(stacked.unflatten(0, (len(batch), -1)))

    with engine.adapters.using(None):
        states = torch.stack(engine.in_batches(readings, lambda reading: (reading.tokens, 0), run))
    if not states.isfinite().all():
        raise not_finite(engine.model.dtype)
    return states


class ConceptVectors:
    """A concept's state minus the mean state of the neutral words. One pass serves both methods."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._caches: dict[tuple[int, Method], StateCache] = {}
        self._neutral: dict[tuple[int, Method], Tensor] = {}

    def get(self, concept: str, layer: int, method: Method) -> Tensor:
        cache = self._cache(layer, method)
        if concept not in cache or (layer, method) not in self._neutral:
            self.prepare([concept], [layer])
            self._neutral[layer, method] = torch.stack([cache[word] for word in NEUTRAL]).mean(dim=0)
        return cache[concept] - self._neutral[layer, method]

    def prepare(
        self, concepts: Sequence[str], layers: Sequence[int], on_done: Callable[[int], None] = lambda _: None
    ) -> None:
        """Compute, in batches, whatever the cache lacks. `on_done` hears of each group of concepts."""
        caches = [self._cache(layer, method) for method in METHODS for layer in layers]
        wanted = list(dict.fromkeys([*NEUTRAL, *concepts]))
        for cache in caches:
            cache.fetch(wanted)
        missing = [concept for concept in wanted if not all(concept in cache for cache in caches)]
        asked = set(concepts)
        on_done(len(asked.difference(missing)))
        for start in range(0, len(missing), GROUP):
            group = missing[start : start + GROUP]
            states = _read(self._engine, [self._reading(concept) for concept in group], layers)
            for cache, part in zip(caches, states.flatten(1, 2).unbind(1), strict=True):
                cache.add(group, part)
            on_done(len(asked.intersection(group)))

    def _reading(self, concept: str) -> _Reading:
        text = TEMPLATE.format(concept=concept)
        tokens = self._engine.chat.ask(text)
        at = {
            "last_token": len(tokens) - 1,
            "concept_token": self._engine.chat.last_token_of(text[:-1], text),
        }
        return _Reading(tokens, [at[method] for method in METHODS])

    def _cache(self, layer: int, method: Method) -> StateCache:
        if (layer, method) not in self._caches:
            base = self._engine.base
            self._caches[layer, method] = StateCache(
                model=base.name,
                revision=base.version(),
                precision=f"{self._engine.model.dtype} {base.quantize}",
                layer=str(layer),
                method=method,
                template=f"{TEMPLATE} {self._engine.chat.fingerprint}",
            )
        return self._caches[layer, method]


def contrast_vector(engine: Engine, pairs: Sequence[tuple[str, str]], layers: Sequence[int]) -> Tensor:
    """The mean of (first prompt - second prompt) at the last prompt token, as [layer, hidden]."""
    prompts = [engine.chat.ask(text) for pair in pairs for text in pair]
    states = _read(engine, [_Reading(tokens, [len(tokens) - 1]) for tokens in prompts], layers)[:, 0]
    return (states[0::2] - states[1::2]).mean(dim=0)
