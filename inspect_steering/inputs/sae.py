"""One feature's direction, from the decoder of a sparse autoencoder."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file

# Each decoder's key, and the axis of its features: SAELens, sparsify and Gemma Scope; dictionary_learning; Goodfire.
DECODERS = {"W_dec": 0, "w_dec": 0, "decoder.weight": 1, "decoder_linear.weight": 1}


def decoder_row(path: str | Path, feature: int, width: int) -> Tensor:
    """Read one feature's direction. Decoders are large, so where possible only that row is loaded."""
    try:
        key, decoder, shape = _decoder(existing_file(path))
    except SteeringError:
        raise
    except (
        SafetensorError,
        UnpicklingError,
        BadZipFile,
        RuntimeError,
        EOFError,
        ValueError,
        TypeError,
    ) as error:
        raise SteeringError(f"{path} is damaged or is no file of plain tensors: {error!s:.200}") from error
    if len(shape) != 2 or width not in shape:
        raise SteeringError(
            f"{key} in {path} has shape {list(shape)}, and this model's states have {width} numbers."
        )
    # Qwen Scope keeps `W_dec` transposed, so the shape decides the axis unless the decoder is square.
    axis = DECODERS[key] if shape[0] == shape[1] else 1 - shape.index(width)
    if not 0 <= feature < shape[axis]:
        raise SteeringError(f"feature is {feature}. Allowed for {path}: 0 to {shape[axis] - 1}.")
    row = torch.as_tensor(decoder[:, feature] if axis else decoder[feature]).detach().float().clone()
    if not 0 < row.norm() < torch.inf:
        raise SteeringError(f"Feature {feature} in {path} is zero or not finite, so it has no direction.")
    return row


def _decoder(file: Path) -> tuple[str, Any, tuple[int, ...]]:
    suffix = file.suffix.lower()
    if suffix == ".safetensors":
        opened: Any = safe_open(file, "pt")
        decoder = opened.get_slice(key := _key(file, opened.keys()))
        return key, decoder, tuple(decoder.get_shape())
    if suffix not in (".npz", ".pt", ".pth"):
        raise SteeringError(f"Cannot read a decoder from {file}. Allowed: .safetensors, .npz, .pt, .pth.")
    content = np.load(file) if suffix == ".npz" else torch.load(file, "cpu", weights_only=True, mmap=True)
    decoder = content[key := _key(file, content if hasattr(content, "keys") else ())]
    return key, decoder, tuple(decoder.shape)


def _key(file: Path, keys: Any) -> str:
    if key := next((key for key in DECODERS if key in keys), None):
        return key
    raise SteeringError(f"{file} has no decoder. Allowed keys: {', '.join(DECODERS)}.")
