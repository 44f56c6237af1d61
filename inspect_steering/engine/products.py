"""Using oneDNN for matrix products on AMD's CPUs, where torch's default (MKL) takes up to twice as long."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


def use_onednn(model: nn.Module) -> None:
    """Switch linear layers to oneDNN. The CPU's name decides, not a timing, so that runs are repeatable."""
    if not (
        torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    ):
        return
    for module in model.modules():
        # Accelerate puts its own `forward` on a module that it moves between devices.
        if type(module) is nn.Linear and module.weight.is_cpu and "forward" not in vars(module):
            module.forward = partial(_product, module)  # type: ignore[method-assign]


def _product(module: nn.Linear, states: Tensor) -> Tensor:
    """A linear layer on oneDNN, or on torch's default where gradients or autocast are needed."""
    weight = module.weight
    if (
        torch.is_grad_enabled()
        or torch.is_autocast_enabled("cpu")
        or not (states.dtype == weight.dtype == torch.float32 and states.is_cpu and states.numel())
    ):
        return linear(states, weight, module.bias)
    return torch.ops.mkldnn._linear_pointwise.default(states, weight, module.bias, "none", [], "")
