"""Vector files: ours, and those that users bring."""

import json
import pickle
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from gguf import GGUFReader
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.paths import existing_file, file_digest
from inspect_steering.files.storage import FORMAT_VERSION, check_format, write_bytes
from inspect_steering.injection import Injection, resolve_layers
from inspect_steering.inputs.stated_layers import Layers, Unclear, stated_layers
from inspect_steering.models.base import ModelSpec, same_signature

MAX_BYTES = 4 * 2**30
# The key of the metadata that marks a vector which `tune` refined by gradient.
OPTIMISED = "optimised"
# The keys under which `probe --pairs` keeps the block that it chose, and how well that separates new pairs.
PROBE_LAYER, PROBE_CHECK = "probe_layer", "probe_check"
# The key of the hashes of the pairs' sides that a vector was made from.
SIDES = "sides"


@dataclass(frozen=True)
class VectorFile:
    """Named vectors, each [hidden] or [layer, hidden].

    Attributes:
        layers: For each vector, the blocks that it was made for, if the file says. They may count from the end.
        default: The vector that is meant where no concept is given.
        unclear: Why we cannot tell which layers the file is for, or None if we can.
    """

    path: Path
    vectors: dict[str, Tensor]
    layers: dict[str, Layers]
    metadata: dict[str, str] = field(default_factory=dict)
    default: str | None = None
    unclear: str | None = None

    def is_for(self, base: ModelSpec, signature: Sequence[float] = ()) -> bool:
        """False if the file was made from another model. Only our own files record their model."""
        if not _is_ours(self.metadata) or self.metadata["revision"] == base.version():
            return True
        stored = json.loads(self.metadata.get("base_signature", "[]"))
        return base.is_named(self.metadata["model"]) and same_signature(stored, signature)

    def require_base(self, base: ModelSpec, signature: Sequence[float] = ()) -> None:
        if not (base.any_base or self.is_for(base, signature)):
            raise SteeringError(
                f"{self.path} was made from another model, {self.metadata['model']} at revision "
                f"{self.metadata['revision']}. Make it anew from {base.name}, or if you mean to mix them, "
                "give -M any_base=true."
            )

    def name_for(self, injection: Injection) -> str:
        name = injection.concept
        if name is None:
            name = self.default or (next(iter(self.vectors)) if len(self.vectors) == 1 else None)
        if name is None or name not in self.vectors:
            raise SteeringError(
                f"{self.path} has no vector for concept {name!r}. {one_of(name, self.vectors)}"
            )
        return name

    def made_for(self, injection: Injection, blocks: int) -> Layers:
        stated = self.layers.get(self.name_for(injection), ())
        return tuple(layer + blocks if -blocks <= layer < 0 else layer for layer in stated)

    def usable_layers(self, injection: Injection, blocks: int, width: int) -> list[int]:
        """The blocks for which the injection's vector has a row. A single vector fits any."""
        usable: list[int] = []
        for block in range(blocks):
            with suppress(SteeringError):
                usable += self.select(injection.replace(layer=block), blocks, width)
        return usable or list(self.select(injection, blocks, width))

    def select(self, injection: Injection, blocks: int, width: int) -> dict[int, Tensor]:
        """The injection's vector for each of its layers."""
        name, stated = self.name_for(injection), self.made_for(injection, blocks)
        if self.unclear and injection.layer is None:
            raise SteeringError(
                f"It is not clear which block {self.path} is for: {self.unclear}. Give `layer`: the block whose "
                "output gets the vector, counted from 0."
            )
        # Some tools keep a batch or position axis of length 1.
        rows = torch.atleast_2d(self.vectors[name].squeeze())
        label = f"The vector {name!r} in {self.path}"
        if rows.ndim != 2 or rows.shape[1] != width:
            raise SteeringError(
                f"{label} has shape {list(self.vectors[name].shape)}. "
                f"Allowed for this model: [{width}] or [layers, {width}]."
            )
        layers = resolve_layers(stated or None if injection.layer is None else injection.layer, blocks)
        if len(rows) == 1:
            chosen = dict.fromkeys(layers, rows[0])
        else:
            # The block that each row belongs to. The embedding's row is -1.
            readings = stated or layers, range(blocks), range(-1, blocks)
            own = next((each for each in readings if len(each) == len(rows)), None)
            if own is None:
                raise SteeringError(
                    f"{label} has {len(rows)} rows. Allowed: one for each of the model's {blocks} blocks, with or "
                    f"without a first row for the embedding; or `layer` must list {len(rows)} blocks."
                )
            if absent := set(layers) - set(own):
                raise SteeringError(f"{label} has no row for layer {min(absent)}. Allowed: {list(own)}.")
            chosen = {layer: rows[own.index(layer)] for layer in layers}
        if injection.layer is None:
            # llama.cpp's files fill the layers that they skip with zeros.
            chosen = {layer: vector for layer, vector in chosen.items() if vector.any()} or chosen
        if not all(0 < vector.norm() < torch.inf for vector in chosen.values()):
            raise SteeringError(f"{label} is zero or not finite, so it has no direction.")
        return chosen


def read_vectors(path: str | Path) -> VectorFile:
    file = existing_file(path)
    if (size := file.stat().st_size) > MAX_BYTES:
        raise SteeringError(f"{path} has {size / 2**30:.1f} GiB; the limit is {MAX_BYTES >> 30} GiB.")
    return _read(file, file_digest(file))


@lru_cache(maxsize=8)
def _read(path: Path, version: str) -> VectorFile:
    readers = {
        ".safetensors": _read_safetensors,
        ".pt": _read_torch,
        ".pth": _read_torch,
        ".gguf": _read_gguf,
        ".npy": _read_numpy,
        ".npz": _read_numpy,
    }
    if path.suffix.lower() not in readers:
        raise SteeringError(f"Cannot read vectors from {path}. Allowed: {', '.join(readers)}.")
    try:
        content, metadata = readers[path.suffix.lower()](path)
    except pickle.UnpicklingError as error:
        raise SteeringError(
            f"{path} is damaged or holds Python objects, which could run code when loaded. "
            "Save a plain dict of tensors with torch.save."
        ) from error
    except (SafetensorError, RuntimeError, EOFError, OSError, LookupError, ValueError, BadZipFile) as error:
        raise SteeringError(f"{path} is damaged or is no vector file: {error}") from error
    check_format(metadata, path)
    if isinstance(content, _SteeringVector):
        if content.layer_type != "decoder_block":
            raise SteeringError(f"{path} is for layer_type {content.layer_type!r}. Allowed: 'decoder_block'.")
        content = content.layer_activations
    entries = content if isinstance(content, dict) else {path.stem: content}
    vectors = {key: tensor for key, value in entries.items() if (tensor := _as_tensor(value)) is not None}
    if not vectors or any(map(_is_dict_of_tensors, entries.values())):
        raise SteeringError(f"{path} should hold a dict of name -> tensor, or of layer number -> tensor.")
    named = {str(key): vector for key, vector in vectors.items()}
    if _is_ours(metadata):
        return VectorFile(path, named, dict.fromkeys(named, tuple(json.loads(metadata["layer"]))), metadata)
    notes = metadata | {key: value for key, value in entries.items() if key not in vectors}
    try:
        layers = stated_layers(
            list(named) if isinstance(content, dict) else [], notes, "/".join(path.parts[-2:])
        )
    except Unclear as reason:
        return VectorFile(path, named, {}, unclear=str(reason))
    return _with_series(VectorFile(path, named, layers))


def _is_ours(metadata: dict[str, str]) -> bool:
    return metadata.keys() >= {"format_version", "model", "revision", "layer", "method"}


def _with_series(file: VectorFile) -> VectorFile:
    """If the keys differ only in their layer, add a default vector that stacks them, a row a layer."""
    by_layer = {layers[0]: file.vectors[key] for key, layers in file.layers.items() if len(layers) == 1}
    stems = {re.sub(r"-?\d+", "", key) for key in file.vectors}
    if len(by_layer) < len(file.vectors) or len(stems) > 1 or stems == file.vectors.keys():
        return file
    if len({vector.numel() for vector in by_layer.values()}) > 1:
        raise SteeringError(f"The layers' vectors in {file.path} differ in length.")
    name, layers = file.path.stem, tuple(sorted(by_layer))
    rows = torch.stack([by_layer[layer].flatten() for layer in layers])
    return VectorFile(file.path, file.vectors | {name: rows}, file.layers | {name: layers}, default=name)


def _as_tensor(value: Any) -> Tensor | None:
    """Convert an entry to a float tensor, or to None if it is metadata such as a name or a norm."""
    if (
        isinstance(value, list | tuple)
        and value
        and all(isinstance(row, Tensor | np.ndarray) for row in value)
    ):
        rows = [torch.as_tensor(row) for row in value]
        value = torch.stack(rows) if len({row.shape for row in rows}) == 1 else None
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        value = torch.from_numpy(value.astype(np.float32))
    is_vector = isinstance(value, Tensor) and value.is_floating_point() and value.numel() > 1
    return value.detach().float() if is_vector else None


def _is_dict_of_tensors(entry: Any) -> bool:
    return isinstance(entry, dict) and any(_as_tensor(value) is not None for value in entry.values())


def _read_safetensors(path: Path) -> tuple[Any, dict[str, str]]:
    with safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name).clone() for name in names}, file.metadata() or {}


class _SteeringVector:
    """Receives the fields of the steering-vectors package's class, so that none of its code has to run."""

    layer_activations: dict[int, Tensor]
    layer_type: str


# What a pickled array or number is made of, under numpy 1's names too.
_REBUILDERS = [np.empty(0).__reduce__()[0], np.float32(0).__reduce__()[0]]
_ARRAY_PARTS: list[Any] = [
    *(np.ndarray, np.dtype, *_REBUILDERS),
    *((each, f"numpy.core.multiarray.{getattr(each, '__name__', '')}") for each in _REBUILDERS),
    *(type(np.dtype(kind)) for kind in ("float16", "float32", "float64", "int32", "int64")),
]


def _read_torch(path: Path) -> tuple[Any, dict[str, str]]:
    theirs = "steering_vectors.steering_vector.SteeringVector"
    with torch.serialization.safe_globals([(_SteeringVector, theirs), *_ARRAY_PARTS]):
        return torch.load(path, map_location="cpu", weights_only=True), {}


def _read_numpy(path: Path) -> tuple[Any, dict[str, str]]:
    content = np.load(path, allow_pickle=False)
    return content if isinstance(content, np.ndarray) else dict(content), {}


def _read_gguf(path: Path) -> tuple[Any, dict[str, str]]:
    """repeng's export, in which `direction.N` is added to the output of block N."""
    tensors = [tensor for tensor in GGUFReader(path).tensors if tensor.name.startswith("direction.")]
    return {int(tensor.name.split(".")[1]): torch.tensor(tensor.data) for tensor in tensors}, {}


def write_vectors(
    path: Path,
    vectors: dict[str, Tensor],
    base: ModelSpec,
    *,
    layers: Layers,
    method: str,
    signature: Sequence[float] = (),
    **more: str,
) -> None:
    """Save vectors, each [layer, hidden]. With one layer they are stored as [hidden]."""
    metadata = {"model": base.name, "revision": base.version(), "base_signature": json.dumps(signature)}
    metadata |= {"layer": json.dumps(layers), "method": method} | more
    tensors = {name: rows.squeeze(0).clone().contiguous() for name, rows in vectors.items()}
    write_bytes(path, save(tensors, metadata | {"format_version": str(FORMAT_VERSION)}))
