"""On AMD's CPUs, torch's usual matrix product (MKL) takes up to twice as long as oneDNN's, which it also has."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


def use_onednn(model: nn.Module) -> None:
    """The choice goes by the CPU's name and not by a timing, so that a run gives the same replies each time."""
    if not (
        torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    ):
        return
    for module in model.modules():
        # Accelerate puts its own `forward` on a module that it moves between devices.
        if type(module) is nn.Linear and module.weight.is_cpu and "forward" not in vars(module):
            module.forward = partial(_product, module)  # type: ignore[method-assign]


def _product(module: nn.Linear, states: Tensor) -> Tensor:
    """The operator has no gradient, and knows nothing of autocast."""
    weight = module.weight
    if (
        torch.is_grad_enabled()
        or torch.is_autocast_enabled("cpu")
        or not (states.dtype == weight.dtype == torch.float32 and states.is_cpu and states.numel())
    ):
        return linear(states, weight, module.bias)
    return torch.ops.mkldnn._linear_pointwise.default(states, weight, module.bias, "none", [], "")
