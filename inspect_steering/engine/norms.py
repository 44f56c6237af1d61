"""Transformers writes an RMS norm as eight GPU kernels, which is a seventh of a step. Torch has it as one."""

import inspect
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm


@torch.no_grad()
def fuse_norms(model: nn.Module) -> None:
    """Only norms that are seen to compute the same are changed: Gemma's, for one, adds 1 to its weights."""
    modules: Any = model.modules()
    for module in filter(_may_fuse, modules):
        # Small values show a wrong epsilon.
        shape = torch.linspace(-1, 2, len(module.weight)) * torch.tensor([[1e-3], [1], [30]])
        sample = shape.to(module.weight)
        if torch.allclose(_fused(module, sample), module(sample), rtol=0.02, atol=1e-4):
            module.forward = partial(_fused, module)


def _may_fuse(module: Any) -> bool:
    weight = getattr(module, "weight", None)
    return (
        type(module).__name__.endswith("RMSNorm")
        and hasattr(module, "variance_epsilon")
        and isinstance(weight, Tensor)
        and (weight.is_cuda, weight.ndim, weight.element_size()) == (True, 1, 2)
        # Accelerate puts its own `forward` on a module that it moves between devices.
        and "forward" not in vars(module)
        and len(inspect.signature(module.forward).parameters) == 1
    )


def _fused(module: Any, states: Tensor) -> Tensor:
    if states.dtype != module.weight.dtype:
        return type(module).forward(module, states)
    return rms_norm(states, module.weight.shape, module.weight, module.variance_epsilon)
