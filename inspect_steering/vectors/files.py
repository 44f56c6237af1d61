"""Vector files: ours, and those that users bring."""

import json
import pickle
import re
from collections.abc import Sequence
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
from inspect_steering.files.storage import FORMAT_VERSION, atomic, check_format
from inspect_steering.injection import Injection, resolve_layers

MAX_BYTES = 4 * 2**30


@dataclass(frozen=True)
class VectorFile:
    """Named vectors, each [hidden] or [layer, hidden], and the layers they were made for, if it says."""

    path: Path
    vectors: dict[str, Tensor]
    layers: tuple[int, ...] | None
    metadata: dict[str, str] = field(default_factory=dict)

    def select(self, injection: Injection, blocks: int, width: int) -> dict[int, Tensor]:
        """The injection's vector for each of its layers."""
        name = injection.concept
        if name is None and len(self.vectors) == 1:
            name = next(iter(self.vectors))
        if name not in self.vectors:
            raise SteeringError(
                f"{self.path} has no vector for concept {name!r}. {one_of(name, self.vectors)}"
            )
        # Some tools keep a batch or position axis of length 1.
        rows = torch.atleast_2d(self.vectors[name].squeeze())
        label = f"The vector {name!r} in {self.path}"
        if rows.ndim != 2 or rows.shape[1] != width:
            raise SteeringError(
                f"{label} has shape {list(self.vectors[name].shape)}. "
                f"Allowed for this model: [{width}] or [layers, {width}]."
            )
        layers = resolve_layers(self.layers if injection.layer is None else injection.layer, blocks)
        if len(rows) == 1:
            chosen = dict.fromkeys(layers, rows[0])
        else:
            own = self._row_layers(len(rows), layers, blocks)
            if own is None:
                raise SteeringError(
                    f"{label} has {len(rows)} rows. Allowed: one for each of the model's {blocks} blocks, with or "
                    f"without a first row for the embedding; or `layer` must list {len(rows)} blocks."
                )
            if absent := set(layers) - set(own):
                raise SteeringError(f"{label} has no row for layer {min(absent)}. Allowed: {list(own)}.")
            chosen = {layer: rows[own.index(layer)] for layer in layers}
        if not all(0 < vector.norm() < torch.inf for vector in chosen.values()):
            raise SteeringError(f"{label} is zero or not finite, so it has no direction.")
        return chosen

    def _row_layers(self, rows: int, asked: tuple[int, ...], blocks: int) -> Sequence[int] | None:
        """The block that each row belongs to. The embedding's row is -1."""
        for layers in (self.layers or asked, range(blocks), range(-1, blocks)):
            if len(layers) == rows:
                return layers
        return None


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
    if not vectors or any(isinstance(value, dict) and _holds_a_tensor(value) for value in entries.values()):
        raise SteeringError(f"{path} should hold a dict of name -> tensor, or of layer number -> tensor.")
    if all(isinstance(key, int) for key in vectors):
        layers: tuple[Any, ...] = tuple(sorted(vectors))
        if len({vectors[layer].numel() for layer in layers}) > 1:
            raise SteeringError(f"The layers' vectors in {path} differ in length.")
        return VectorFile(
            path, {path.stem: torch.stack([vectors[layer].flatten() for layer in layers])}, layers
        )
    return VectorFile(
        path,
        {str(name): vector for name, vector in vectors.items()},
        _stated_layers(metadata, entries),
        metadata,
    )


def _as_tensor(value: Any) -> Tensor | None:
    """None for a note, such as a name, a layer or a norm."""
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


def _holds_a_tensor(entries: dict[Any, Any]) -> bool:
    return any(_as_tensor(value) is not None for value in entries.values())


def _stated_layers(metadata: dict[str, str], entries: dict[Any, Any]) -> tuple[int, ...] | None:
    noted = entries.get("layer", entries.get("layers", metadata.get("layer")))
    if isinstance(noted, str):
        noted = (
            [int(each) for each in re.findall(r"-?\d+", noted)]
            if re.fullmatch(r"[-\d, \[\]]+", noted)
            else None
        )
    noted = noted.tolist() if isinstance(noted, Tensor | np.ndarray | np.generic) else noted
    layers = tuple(noted) if isinstance(noted, list | tuple) else (noted,)
    return layers if layers and all(isinstance(layer, int) for layer in layers) else None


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
    *,
    model: str,
    revision: str,
    layers: tuple[int, ...],
    method: str,
    **more: str,
) -> None:
    """Save vectors, each [layer, hidden]. With one layer they are stored as [hidden]."""
    metadata = {"model": model, "revision": revision, "layer": json.dumps(layers), "method": method} | more
    tensors = {name: rows.squeeze(0).clone().contiguous() for name, rows in vectors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, metadata | {"format_version": str(FORMAT_VERSION)}))
