"""Measure whether a language model can tell that its activations are steered."""

from inspect_steering.base import ModelSpec
from inspect_steering.errors import SteeringError
from inspect_steering.injection import Injection, load_injections
from inspect_steering.protocol import Readouts, Receipt

__version__ = "0.1.0"
DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"

__all__ = [
    "DEFAULT_BASE",
    "Injection",
    "ModelSpec",
    "Readouts",
    "Receipt",
    "SteeringError",
    "load_injections",
]
