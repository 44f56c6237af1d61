"""The optimizers that recipes choose from."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from inspect_steering.training.lora import is_attention
from inspect_steering.training.recipe import Recipe

MOMENTUM = 0.9
DAMPED_DIRECTIONS = 128


def build_optimizer(
    recipe: Recipe, modules: dict[str, nn.Module], rehearse: Callable[[], None]
) -> torch.optim.Optimizer:
    """An optimizer over an adapter's modules. `rehearse` runs some training rows through them."""
    groups: list[dict[str, Any]] = []
    for attends, share in ((True, 1.0), (False, recipe.mlp_rate)):
        own = [
            p
            for path, module in modules.items()
            if is_attention(path) == attends
            for p in module.parameters()
        ]
        groups += [{"params": own, "full_rate": recipe.learning_rate * share}] if own else []
    if recipe.optimizer == "orthogonal":
        readers = [module for path, module in modules.items() if ".lora_A." in path]
        return Orthogonal(groups, _loud_directions(readers, rehearse))
    if recipe.optimizer == "adamw_8bit" and groups[0]["params"][0].is_cuda:
        from bitsandbytes.optim import AdamW8bit

        return AdamW8bit(groups)
    return torch.optim.AdamW(groups)


def rate_factor(recipe: Recipe, step: int, steps: int) -> float:
    """A linear rise over the first `warmup` of the steps, and a linear fall over the last `decay`."""
    return min(
        1.0, (step + 1) / max(1.0, recipe.warmup * steps), (steps - step) / max(1.0, recipe.decay * steps)
    )


class Orthogonal(torch.optim.Optimizer):
    """Momentum whose update has equal singular values (the idea of Muon), in whitened coordinates.

    A few directions carry most of a layer's input, and they are the same for every concept. Damping them
    spends the update on what tells concepts apart, and disturbs ordinary text less. `torch.optim.Muon`
    has no such step, and works in bfloat16, which is very slow on most CPUs.
    """

    def __init__(self, groups: list[dict[str, Any]], loud: dict[Tensor, tuple[Tensor, Tensor]]) -> None:
        super().__init__(groups, {"lr": 0.0})
        self._loud = loud

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        alike = defaultdict(list)
        for number, group in enumerate(self.param_groups):
            for parameter in group["params"]:
                if parameter.grad is not None:
                    alike[number, parameter.shape, parameter.device, parameter in self._loud].append(
                        parameter
                    )
        for (number, shape, _, is_reader), parameters in alike.items():
            gradient = torch.stack([parameter.grad for parameter in parameters])
            state = self.state[parameters[0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 1 - MOMENTUM)
            update = gradient.lerp(momentum, MOMENTUM)
            if is_reader:
                directions, cut = map(torch.stack, zip(*(self._loud[p] for p in parameters), strict=True))
                update = _damped(_orthogonalised(_damped(update, directions, cut)), directions, cut)
            else:
                update = _orthogonalised(update)
            # This scale gives the entries about the size that AdamW's have at the same rate.
            for parameter, change in zip(parameters, update, strict=True):
                parameter.sub_(change, alpha=0.2 * max(shape) ** 0.5 * self.param_groups[number]["lr"])


def _damped(matrices: Tensor, directions: Tensor, cut: Tensor) -> Tensor:
    return matrices - (matrices @ directions * cut[:, None]) @ directions.mT


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that take each singular value near 1. The coefficients are Keller Jordan's."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@torch.no_grad()
def _loud_directions(
    readers: list[nn.Module], rehearse: Callable[[], None]
) -> dict[Tensor, tuple[Tensor, Tensor]]:
    """For each module's weight: its inputs' strongest directions, and how much of each to cut."""
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def keep(module: nn.Module, inputs: tuple[Tensor]) -> None:
        # At unit length, since the first token's state is hundreds of times longer than the others.
        seen[module].append(nn.functional.normalize(inputs[0].flatten(0, -2), dim=1).half().cpu())

    hooks = [module.register_forward_pre_hook(keep) for module in readers]
    try:
        rehearse()
    finally:
        for hook in hooks:
            hook.remove()
    loud: dict[Tensor, tuple[Tensor, Tensor]] = {}
    for module, parts in seen.items():
        (weight,) = module.parameters()
        inputs = torch.cat(parts).to(weight)
        count = max(1, min(DAMPED_DIRECTIONS, min(inputs.shape) // 4))
        _, sizes, directions = torch.svd_lowrank(inputs, q=count)
        loud[weight] = directions, 1 - sizes[-1] / sizes
    return loud
