"""From an `Injection`, which names a vector, to the engine's edits."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import ENDLESS, Edit, within
from inspect_steering.errors import ReachesNothing, SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.injection import Injection, chosen_messages
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.vectors.extraction import ConceptVectors
from inspect_steering.vectors.positions import select
from inspect_steering.vectors.receipts import Steered, middle
from inspect_steering.vectors.states import mean_norms


def injected_layers(injection: Injection, base: ModelSpec) -> tuple[int, ...]:
    """The blocks that an injection edits in this model. Raises if it does not fit."""
    if injection.vectors is None:
        layers = injection.layers(base.shape()[0])
    else:
        (file := read_vectors(injection.vectors)).require_base(base)
        layers = tuple(file.select(injection, *base.shape()))
    injection.levels(layers)
    return layers


class Steering:
    """Turns injections into edits for one engine. Evaluation and training both use it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.concepts = ConceptVectors(engine)
        self._blocks, self._width = engine.block_count, engine.width

    def layers(self, injection: Injection) -> tuple[int, ...]:
        if injection.vectors is not None:
            return tuple(self._from_file(injection, injection.vectors))
        return injection.layers(self._blocks)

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
        # A level is meaningless on a random direction, so noise is sized by the real vector's projection.
        has_source = injection.concept is not None or injection.vectors is not None
        is_control = injection.noise is not None and injection.level is not None and has_source
        along = self.vectors(injection.replace(noise=None)) if is_control else {}
        sizes_first_token = injection.op == "add" and scale == "relative" and within(tokens.runs, 0, 1)
        norms = self.mean_norms if sizes_first_token else [math.inf] * self._blocks
        return tuple(
            Edit(layer, vector, tokens, strength, scale, injection.op, level, along.get(layer), norms[layer])
            for (layer, vector), level in zip(vectors.items(), injection.levels(list(vectors)), strict=True)
        )

    def all_edits(self, injections: Iterable[Injection], prompt: Prompt) -> tuple[Edit, ...]:
        return tuple(edit for injection in injections for edit in self.edits(injection, prompt))

    def steered(self, injection: Injection, prompt: Prompt) -> Steered:
        """The injection's edits, with what is needed to record them in the log."""
        edits = self.edits(injection, prompt)
        layers, tokens = [edit.layer for edit in edits], edits[0].tokens
        reaches_reply = tokens.reasoning or within(tokens.runs, len(prompt.tokens) - 1, ENDLESS)
        if layers == [self._blocks - 1] and tokens.runs and not reaches_reply:
            raise ReachesNothing(
                f"This steering cannot change the reply: block {layers[0]} is the last, and nothing reads its output "
                f"at {injection.describe_tokens()}. Choose a lower layer, or a position that takes in the reply."
            )
        return Steered(injection, edits, self.mean_norms[middle(layers)], tuple(_notes(injection, prompt)))

    @cached_property
    def mean_norms(self) -> list[float]:
        return mean_norms(self._engine)

    @cached_property
    def _signature(self) -> list[float]:
        return self._engine.signature()

    def _from_file(self, injection: Injection, path: str) -> dict[int, Tensor]:
        (file := read_vectors(path)).require_base(self._engine.base, self._signature)
        return file.select(injection, self._blocks, self._width)

    def vectors(self, injection: Injection) -> dict[int, Tensor]:
        if injection.vectors is not None:
            vectors = self._from_file(injection, injection.vectors)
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


def _notes(injection: Injection, prompt: Prompt) -> Iterator[str]:
    if "assistant" in injection.positions and prompt.token_map().is_rewritten:
        yield "the chat template rewrites earlier turns, so this is not one unbroken steered run"
    if injection.position == "persistent" and prompt.has_replies:
        yield "`persistent` reads earlier replies again unsteered; `position: assistant` keeps them steered"
    for number in injection.messages or ():
        if not chosen_messages([number], prompt.token_map().given, len(prompt.token_map().messages)):
            yield f"this turn has no message {number}"


_steerings: WeakKeyDictionary[Engine, Steering] = WeakKeyDictionary()


def steering_for(engine: Engine) -> Steering:
    """The engine's one `Steering`, which keeps its vectors for as long as the engine lives."""
    if engine not in _steerings:
        _steerings[engine] = Steering(proxy(engine))
    return _steerings[engine]
