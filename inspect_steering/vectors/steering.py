"""From an `Injection`, which names a vector, to the engine's edits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import torch
from torch import Tensor

from inspect_steering.chat.chat import Prompt
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import ENDLESS, Edit, Selection, within
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.injection import Injection, chosen_messages
from inspect_steering.vectors.extraction import ConceptVectors
from inspect_steering.vectors.files import read_vectors
from inspect_steering.vectors.positions import select
from inspect_steering.vectors.receipts import NO_EFFECT, Steered, middle
from inspect_steering.vectors.states import mean_norms


def injected_layers(injection: Injection, blocks: int, width: int) -> tuple[int, ...]:
    """The blocks that an injection edits in a model of this shape. Raises if it does not fit."""
    if injection.vectors is None:
        layers = injection.layers(blocks)
    else:
        layers = tuple(read_vectors(injection.vectors).select(injection, blocks, width))
    injection.levels(layers)
    return layers


class Steering:
    """Makes the edits of one engine's rows, for trials and training alike."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.concepts = ConceptVectors(engine)
        self._blocks, self._width = engine.block_count, engine.width

    def layers(self, injection: Injection) -> tuple[int, ...]:
        return injected_layers(injection, self._blocks, self._width)

    def prepare(self, injections: Iterable[Injection]) -> None:
        """Compute the concept vectors of many injections in batches, ahead of `edits`."""
        concepts = defaultdict(list)
        for injection in injections:
            if injection.concept is not None and injection.vectors is None:
                concepts[self.layers(injection)].append(injection.concept)
        for layers, names in concepts.items():
            self.concepts.prepare(sorted(set(names)), layers)

    def edits(self, injection: Injection, prompt: Prompt) -> tuple[Edit, ...]:
        tokens, vectors = select(injection, prompt), self.vectors(injection)
        strength, scale = injection.strength, injection.scale
        if scale == "mean_norm":
            if injection.op == "add":
                centre = middle(list(vectors))
                strength *= self.mean_norms[centre] / vectors[centre].norm().item()
            scale = "raw"
        # A level means nothing on a random direction. So noise gets the change that its vector would have got.
        has_source = injection.concept is not None or injection.vectors is not None
        is_control = injection.noise is not None and injection.level is not None and has_source
        along = self.vectors(injection.replace(noise=None)) if is_control else {}
        return tuple(
            Edit(layer, vector, tokens, strength, scale, injection.op, level, along.get(layer))
            for (layer, vector), level in zip(vectors.items(), injection.levels(list(vectors)), strict=True)
        )

    def all_edits(self, injections: Iterable[Injection], prompt: Prompt) -> tuple[Edit, ...]:
        return tuple(edit for injection in injections for edit in self.edits(injection, prompt))

    def steered(self, injection: Injection, prompt: Prompt) -> Steered:
        """The edits, with what their receipt needs."""
        edits = self.edits(injection, prompt)
        layers = [edit.layer for edit in edits]
        notes = tuple(self._notes(injection, prompt, layers, edits[0].tokens))
        return Steered(injection, edits, self.mean_norms[middle(layers)], notes)

    def _notes(
        self, injection: Injection, prompt: Prompt, layers: list[int], tokens: Selection
    ) -> Iterator[str]:
        reaches_reply = tokens.reasoning or within(tokens.runs, len(prompt.tokens) - 1, ENDLESS)
        if layers == [self._blocks - 1] and not reaches_reply:
            yield NO_EFFECT
        if "assistant" in injection.positions and prompt.token_map().is_rewritten:
            yield "the chat template rewrites earlier turns, so this is not one unbroken steered run"
        if injection.position == "persistent" and prompt.has_replies:
            yield "`persistent` reads earlier replies again unsteered; `position: assistant` keeps them steered"
        for number in injection.messages or ():
            if not chosen_messages([number], prompt.token_map().given, len(prompt.token_map().messages)):
                yield f"this turn has no message {number}"

    @cached_property
    def mean_norms(self) -> list[float]:
        return mean_norms(self._engine)

    def vectors(self, injection: Injection) -> dict[int, Tensor]:
        if injection.vectors is not None:
            vectors = read_vectors(injection.vectors).select(injection, self._blocks, self._width)
        elif (concept := injection.concept) is not None:
            vectors = {n: self.concepts.get(concept, n, injection.method) for n in self.layers(injection)}
            if not all(vector.any() for vector in vectors.values()):
                raise SteeringError(f"The vector of {concept!r} is zero: the model does not tell it apart.")
        else:
            vectors = dict.fromkeys(self.layers(injection), torch.ones(1))
        if injection.noise is None:
            return vectors
        # torch's CPU generator reads only the low 32 bits of a seed.
        generator = torch.Generator().manual_seed(int(digest(injection.noise)[:8], 16))
        direction = torch.randn(self._width, generator=generator)
        return {layer: direction * (vector.norm() / direction.norm()) for layer, vector in vectors.items()}


_steerings: WeakKeyDictionary[Engine, Steering] = WeakKeyDictionary()


def steering_for(engine: Engine) -> Steering:
    """The engine's one `Steering`, which keeps its vectors for as long as the engine lives."""
    if engine not in _steerings:
        _steerings[engine] = Steering(proxy(engine))
    return _steerings[engine]
