"""Replacing transformers' RMS norms, which take eight GPU kernels each, with torch's single one."""

import inspect
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm


@torch.no_grad()
def fuse_norms(model: nn.Module) -> None:
    """Fuse each norm that gives the same output on a sample. Gemma's and Qwen3.5's add 1 to their weights."""
    modules: Any = model.modules()
    for module in filter(_may_fuse, modules):
        # Small values show a wrong epsilon.
        shape = torch.linspace(-1, 2, len(module.weight)) * torch.tensor([[1e-3], [1], [30]])
        sample = shape.to(module.weight)
        for adds_one in (False, True):
            if torch.allclose(_fused(module, adds_one, sample), module(sample), rtol=0.02, atol=1e-4):
                module.forward = partial(_fused, module, adds_one)
                break


def _may_fuse(module: Any) -> bool:
    weight = getattr(module, "weight", None)
    return (
        type(module).__name__.endswith("RMSNorm")
        and isinstance(_epsilon(module), float)
        and isinstance(weight, Tensor)
        and (weight.is_cuda, weight.ndim, weight.element_size()) == (True, 1, 2)
        # Accelerate puts its own `forward` on a module that it moves between devices.
        and "forward" not in vars(module)
        and len(inspect.signature(module.forward).parameters) == 1
    )


def _epsilon(module: Any) -> Any:
    return getattr(module, "variance_epsilon", None) or getattr(module, "eps", None)


def _fused(module: Any, adds_one: bool, states: Tensor) -> Tensor:
    weight = module.weight
    if states.dtype != weight.dtype:
        return type(module).forward(module, states)
    normed = rms_norm(states, weight.shape, None if adds_one else weight, _epsilon(module))
    return torch.addcmul(normed, normed, weight) if adds_one else normed
