"""From an `Injection`, which names a vector, to the engine's edits, and from those back to a receipt."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from weakref import WeakKeyDictionary, proxy

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import Edit, Row
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.injection import Injection
from inspect_steering.protocol import Applied, LayerReceipt, Receipt
from inspect_steering.vectors.extraction import ConceptVectors
from inspect_steering.vectors.files import read_vectors


def injected_layers(injection: Injection, blocks: int, width: int) -> tuple[int, ...]:
    """The blocks that an injection edits in a model of this shape. Raises if it does not fit."""
    if injection.vectors is None:
        return injection.layers(blocks)
    return tuple(read_vectors(injection.vectors).select(injection, blocks, width))


class Steering:
    """Makes the edits of one engine's rows, for trials and training alike."""

    def __init__(self, engine: Engine) -> None:
        self.concepts = ConceptVectors(engine)
        self._blocks, self._width = len(engine.blocks), engine.width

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

    def edits(self, injection: Injection, prompt_length: int) -> tuple[Edit, ...]:
        start, stop = injection.span(prompt_length)
        return tuple(
            Edit(layer, vector, start, stop, injection.strength, injection.scale, injection.op)
            for layer, vector in self._vectors(injection).items()
        )

    def all_edits(self, injections: Iterable[Injection], prompt_length: int) -> tuple[Edit, ...]:
        return tuple(edit for injection in injections for edit in self.edits(injection, prompt_length))

    def _vectors(self, injection: Injection) -> dict[int, Tensor]:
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


def receipt(row: Row, steered: Sequence[tuple[Injection, tuple[Edit, ...]]]) -> Receipt:
    """What was measured while `row` ran, for each injection and its edits."""
    applied = [
        Applied(injection=injection, layers=[_layer_receipt(row, edit) for edit in edits])
        for injection, edits in steered
    ]
    return Receipt(
        injected=any(at.norm_added > 0 for entry in applied for at in entry.layers), applied=applied
    )


def _layer_receipt(row: Row, edit: Edit) -> LayerReceipt:
    measured = row.measured[edit]
    changes, norms = zip(*measured.values(), strict=True)
    return LayerReceipt(
        layer=edit.layer,
        token_indices=sorted(measured),
        norm_added=fmean(changes),
        residual_norm=fmean(norms),
        vector_hash=digest(edit.vector.numpy().tobytes()),
    )
