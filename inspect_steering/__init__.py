"""Measure whether a language model can tell that its activations are steered."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inspect_steering.errors import SteeringError
from inspect_steering.formats.protocol import Readouts, Receipt
from inspect_steering.injection import Injection, load_injections
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec

if TYPE_CHECKING:
    from inspect_steering.notebook import load_model


__version__ = "0.1.0"

__all__ = [
    "DEFAULT_BASE",
    "Injection",
    "ModelSpec",
    "Readouts",
    "Receipt",
    "SteeringError",
    "load_injections",
    "load_model",
]


def __getattr__(name: str) -> Any:
    """`load_model` imports Inspect, which `--help` should not wait for."""
    if name != "load_model":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("inspect_steering.notebook").load_model
