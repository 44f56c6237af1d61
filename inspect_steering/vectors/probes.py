"""Reading a direction as a probe. A probe is an edit of strength 0, whose projections every path measures."""

from collections.abc import Sequence

from inspect_steering.engine.rows import Edit, Selection
from inspect_steering.formats.protocol import Probe
from inspect_steering.injection import Injection, resolve_layers
from inspect_steering.inputs.vector_files import PROBE_LAYER, read_vectors
from inspect_steering.vectors.steering import Steering


def probe_layer(probe: Probe, blocks: int, width: int, edited: Sequence[int] = ()) -> int:
    """The block to read: the one given, or chosen by `probe --pairs`, or the vector's own nearest the default.

    If that is not above the `edited` blocks, it is one halfway from them to the top, where the vector allows.
    """
    file, whole = read_vectors(probe.vectors), Injection(vectors=probe.vectors)
    if probe.layer is not None:
        return probe.layer
    (usual,), own = resolve_layers(None, blocks), list(file.select(whole, blocks, width))
    layer = int(file.metadata.get(PROBE_LAYER, min(own, key=lambda each: abs(each - usual))))
    if layer > (highest := max(edited, default=-1)):
        return layer
    above = [each for each in file.usable_layers(whole, blocks, width) if each > highest]
    return min(above, key=lambda each: abs(each - (highest + blocks) // 2), default=layer)


def probe_edit(steering: Steering, probe: Probe, layer: int, start: int) -> Edit:
    """It must come after the row's other edits, to read what they leave."""
    vector = steering.vectors(Injection(vectors=probe.vectors, layer=layer))[layer]
    return Edit(layer, vector, Selection.span(start), strength=0, scale="absolute")
