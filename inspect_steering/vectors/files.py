"""Vector files: ours, and those that users bring."""

import json
import pickle
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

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

    def select(self, injection: Injection, blocks: int, width: int) -> dict[int, Tensor]:
        """The injection's vector for each of its layers."""
        name = injection.concept
        if name is None and len(self.vectors) == 1:
            name = next(iter(self.vectors))
        if name not in self.vectors:
            raise SteeringError(
                f"{self.path} has no vector for concept {name!r}. {one_of(name, self.vectors)}"
            )
        rows = torch.atleast_2d(self.vectors[name])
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
            own = self.layers or layers
            if len(own) != len(rows):
                raise SteeringError(f"{label} has {len(rows)} rows, so `layer` must list {len(rows)} blocks.")
            if absent := set(layers) - set(own):
                raise SteeringError(f"{label} has no row for layer {min(absent)}. Allowed: {list(own)}.")
            chosen = {layer: rows[own.index(layer)] for layer in layers}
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
    except (SafetensorError, RuntimeError, EOFError, OSError, LookupError, ValueError) as error:
        raise SteeringError(f"{path} is damaged or is no vector file: {error}") from error
    check_format(metadata, path)
    if isinstance(content, _SteeringVector):
        if content.layer_type != "decoder_block":
            raise SteeringError(f"{path} is for layer_type {content.layer_type!r}. Allowed: 'decoder_block'.")
        content = content.layer_activations
    if isinstance(content, Tensor):
        content = {path.stem: content}
    if not (isinstance(content, dict) and content and all(isinstance(v, Tensor) for v in content.values())):
        raise SteeringError(f"{path} should hold a dict of name -> tensor, or of layer number -> tensor.")
    if all(isinstance(key, int) for key in content):
        layers = tuple(sorted(content))
        return VectorFile(
            path, {path.stem: torch.stack([content[n].detach().float().flatten() for n in layers])}, layers
        )
    stated = tuple(json.loads(metadata["layer"])) if {"format_version", "layer"} <= metadata.keys() else None
    return VectorFile(path, {str(name): vector.detach().float() for name, vector in content.items()}, stated)


def _read_safetensors(path: Path) -> tuple[Any, dict[str, str]]:
    with safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name).clone() for name in names}, file.metadata() or {}


class _SteeringVector:
    """Receives the fields of the steering-vectors package's class, so that none of its code has to run."""

    layer_activations: dict[int, Tensor]
    layer_type: str


def _read_torch(path: Path) -> tuple[Any, dict[str, str]]:
    theirs = "steering_vectors.steering_vector.SteeringVector"
    with torch.serialization.safe_globals([(_SteeringVector, theirs)]):
        return torch.load(path, map_location="cpu", weights_only=True), {}


def _read_gguf(path: Path) -> tuple[Any, dict[str, str]]:
    """repeng's export, in which `direction.N` is added to the output of block N."""
    tensors = [tensor for tensor in GGUFReader(path).tensors if tensor.name.startswith("direction.")]
    return {int(tensor.name.split(".")[1]): torch.tensor(tensor.data) for tensor in tensors}, {}


def write_vectors(
    path: Path, vectors: dict[str, Tensor], *, model: str, revision: str, layers: tuple[int, ...], method: str
) -> None:
    """Save vectors, each [layer, hidden]. With one layer they are stored as [hidden]."""
    metadata = {"model": model, "revision": revision, "layer": json.dumps(layers), "method": method}
    tensors = {name: rows.squeeze(0).clone().contiguous() for name, rows in vectors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, metadata | {"format_version": str(FORMAT_VERSION)}))
