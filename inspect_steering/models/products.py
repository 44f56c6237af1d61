"""Using oneDNN for matrix products on AMD's CPUs, where torch's default (MKL) takes up to twice as long."""

from functools import partial
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

# Weights in oneDNN's own layout multiply a fifth faster or more. That takes a copy, so only small models get it.
MOST_PACKED_BYTES = 2 * 2**30

_packed: WeakKeyDictionary[nn.Linear, tuple[object, Tensor]] = WeakKeyDictionary()


def use_onednn(model: nn.Module) -> None:
    """Switch linear layers to oneDNN. The CPU's name decides, not a timing, so that runs are repeatable."""
    if not (
        torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    ):
        return
    packs = sum(each.nbytes for each in model.parameters()) <= MOST_PACKED_BYTES
    for module in model.modules():
        # Accelerate puts its own `forward` on a module that it moves between devices.
        if type(module) is nn.Linear and module.weight.is_cpu and "forward" not in vars(module):
            module.forward = partial(_product, module, packs)  # type: ignore[method-assign]


def _product(module: nn.Linear, packs: bool, states: Tensor) -> Tensor:
    """A linear layer on oneDNN, or on torch's default where a gradient is needed."""
    weight: Tensor = module.weight
    bias: Tensor | None = module.bias
    needs_gradient = torch.is_grad_enabled() and (states.requires_grad or weight.requires_grad)
    if needs_gradient or not (weight.dtype == torch.float32 and states.is_cpu and states.numel()):
        return linear(states, weight, bias)
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    weight = _packed_weight(module, dtype) if packs else weight.to(dtype)
    bias = bias if bias is None else bias.to(dtype)
    return torch.ops.mkldnn._linear_pointwise.default(states.to(dtype), weight, bias, "none", [], "")


def _packed_weight(module: nn.Linear, dtype: torch.dtype) -> Tensor:
    """The copy is made again if the weight has been replaced or changed in place."""
    version = module.weight.data_ptr(), module.weight._version, dtype
    if _packed.get(module, (None,))[0] != version:
        weight = module.weight.detach().to(dtype)
        _packed[module] = version, torch.ops.mkldnn._reorder_linear_weight.default(weight, 128)
    return _packed[module][1]
