"""Matching an adapter file's keys to a model whose modules have other paths.

Transformers has moved the text model within multimodal ones, and loads some checkpoints without their vision tower.
"""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from inspect_steering.errors import SteeringError

PREFIX = "base_model.model."
_WRAPPERS = {"model", "language_model", "text_model", "vision_model"}
# Text never passes through these, so their weights change no reply.
_OTHER_SENSES = re.compile(
    r"(^|\.)(visual|vision_\w+|audio_\w+|embed_vision|embed_audio|multi_modal_projector)\."
)


def is_for_text(key: str) -> bool:
    return not _OTHER_SENSES.search(key)


def matched(
    weights: Mapping[str, Tensor], modules: Mapping[str, nn.Module]
) -> tuple[dict[str, Tensor], set[str]]:
    """Rename an adapter's text weights to this model's keys. Also returns the paths of their modules."""
    by_core = {_core(path): path for path in modules if is_for_text(path + ".")}
    found, paths = {}, set()
    for key in filter(is_for_text, weights):
        parts = key.removeprefix(PREFIX).split(".")
        for end in range(len(parts) - 1, 0, -1):
            own = ".".join(parts[:end])
            core = _core(own)
            if core and (path := own if own in modules else by_core.get(core)):
                found[".".join([PREFIX + path, *parts[end:]])] = weights[key]
                paths.add(path)
                break
        else:
            found[key] = weights[key]
    return found, paths


def _core(path: str) -> str:
    return ".".join(part for part in path.split(".") if part not in _WRAPPERS)


def require_copy_of_base(key: str, saved: Tensor, modules: Mapping[str, nn.Module]) -> None:
    """Raise unless an extra weight in an adapter's file equals the base's own, and so can be dropped.

    PEFT saves the base's embedding or head beside a LoRA on it.
    """
    path, _, name = key.removeprefix(PREFIX).replace(".base_layer.", ".").rpartition(".")
    own = getattr(modules.get(path), name, None)
    if not isinstance(own, Tensor):
        raise SteeringError(f"some of its weights are unused, such as {key}")
    # The tolerance lets the same weights pass in any floating-point type.
    if own.shape != saved.shape or not (
        own.is_meta or torch.allclose(own.float().cpu(), saved.float(), 0.01, 1e-4)
    ):
        raise SteeringError(f"it replaces the base's {path}. Merge it into the base and audit that model")
