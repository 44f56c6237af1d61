"""Extracting concept vectors from the base model, at the block where they will be injected."""

from collections.abc import Callable, Sequence
from typing import get_args

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.injection import Method
from inspect_steering.inputs.concepts import NEUTRAL
from inspect_steering.vectors.cache import StateCache, state_cache
from inspect_steering.vectors.states import Reading, read_states

TEMPLATE = "Tell me about {concept}."
METHODS: tuple[Method, ...] = get_args(Method)
# Concepts are read and saved in groups of this many: it fits a CPU's cache, and a crash loses little.
GROUP = 256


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
        """Compute, in batches, the states that the cache lacks. `on_done` gets each finished group's size."""
        caches = [self._cache(layer, method) for method in METHODS for layer in layers]
        wanted = list(dict.fromkeys([*NEUTRAL, *concepts]))
        for cache in caches:
            cache.fetch(wanted)
        missing = [concept for concept in wanted if not all(concept in cache for cache in caches)]
        asked = set(concepts)
        on_done(len(asked.difference(missing)))
        for start in range(0, len(missing), GROUP):
            group = missing[start : start + GROUP]
            states = read_states(
                self._engine, [self._reading(each) for each in group], layers, lambda own: own
            )
            for cache, part in zip(caches, states.flatten(1, 2).unbind(1), strict=True):
                cache.add(group, part)
            on_done(len(asked.intersection(group)))

    def _reading(self, concept: str) -> Reading:
        text = TEMPLATE.format(concept=concept)
        tokens = self._engine.chat.ask(text)
        at = {
            "last_token": len(tokens) - 1,
            "concept_token": self._engine.chat.last_token_of(text[:-1], text),
        }
        return Reading(tokens, [at[method] for method in METHODS])

    def _cache(self, layer: int, method: Method) -> StateCache:
        if (layer, method) not in self._caches:
            self._caches[layer, method] = state_cache(self._engine, TEMPLATE, layer=str(layer), method=method)
        return self._caches[layer, method]
