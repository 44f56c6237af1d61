"""The optimizers that recipes choose from."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import get_wsd_schedule

from inspect_steering.training.recipe import Recipe
from inspect_steering.training.sensitivity import Pair, Whitening, measure_sensitivity

MOMENTUM = 0.85
# The singular values of each A at the start, in whitened coordinates. B starts at zero.
START_SIZE = 0.02
# The drift penalty starts at this share of its full weight, and reaches all of it after this share of the steps.
FIRST_PENALTY, TIGHTENING = 0.05, 0.6


def build_optimizer(
    recipe: Recipe, modules: dict[str, nn.Module], ordinary_logits: Iterable[Tensor]
) -> torch.optim.Optimizer:
    """An optimizer over an adapter's modules. `ordinary_logits` is iterated only if the optimizer needs it."""
    if recipe.optimizer == "orthogonal":
        readers = {path: module for path, module in modules.items() if ".lora_A." in path}
        pairs = [(module, modules[path.replace(".lora_A.", ".lora_B.")]) for path, module in readers.items()]
        return Orthogonal(measure_sensitivity(pairs, ordinary_logits))
    parameters = [parameter for module in modules.values() for parameter in module.parameters()]
    if recipe.optimizer == "adamw_8bit" and parameters[0].is_cuda:
        from bitsandbytes.optim import AdamW8bit

        return AdamW8bit(parameters)
    return torch.optim.AdamW(parameters)


def learning_rates(optimizer: torch.optim.Optimizer, recipe: Recipe, steps: int) -> list[float]:
    """Each step's rate: a linear rise over the first `warmup` of the steps, and a fall over the last `decay`."""
    rise, fall = (max(1.0, share * steps) for share in (recipe.warmup, recipe.decay))
    # Where the rise and the fall overlap, they meet below the full rate.
    peak: Any = min(1.0, (steps + 1) / (rise + fall))
    # Steps count from 1, so that neither the first nor the last has a rate of 0.
    schedule = get_wsd_schedule(optimizer, peak * rise, peak * fall, steps + 1, decay_type="linear")
    return [recipe.learning_rate * peak * schedule.lr_lambdas[0](step + 1) for step in range(steps)]


def drift_penalty_factor(step: int, steps: int) -> float:
    """The share of the drift penalty in force. It starts low, since detection is learnt sooner without it."""
    return min(1.0, FIRST_PENALTY + (1 - FIRST_PENALTY) * step / (TIGHTENING * steps))


class Orthogonal(torch.optim.Optimizer):
    """Momentum whose update has equal singular values (the idea of Muon), in whitened coordinates.

    The coordinates are scaled so that a unit step in any direction changes ordinary replies equally (see
    sensitivity.py). Updates then favour directions that disturb those replies least, and `drift_penalty` can
    penalise the disturbance without sampling it. `torch.optim.Muon` has no such coordinates, and works in
    bfloat16, which is very slow on most CPUs.
    """

    def __init__(self, sensitivity: dict[Pair, tuple[Whitening, Whitening]]) -> None:
        # Pairs of one shape are updated as one stack, which saves a GPU thousands of small calls.
        alike = defaultdict(list)
        for pair, whitenings in sensitivity.items():
            a, b = (next(module.parameters()) for module in pair)
            shapes = tuple(side.directions.shape for side in whitenings)
            alike[shapes, a.device].append((a, b, *whitenings))
        groups, self._whitenings = [], []
        for members in alike.values():
            readers, writers, reading, writing = zip(*members, strict=True)
            groups.append({"params": [*readers, *writers]})
            self._whitenings.append((Whitening.stacked(reading), Whitening.stacked(writing)))
        super().__init__(groups, {"lr": 0.0, "drift_penalty": 0.0})
        for group, whitenings in zip(self.param_groups, self._whitenings, strict=True):
            all_a, all_b = map(torch.stack, _sides(group["params"], Tensor.detach))
            factors = [START_SIZE * _orthogonalised(all_a), all_b]
            self.state[group["params"][0]] = {
                "factors": factors,
                "momenta": list(map(torch.zeros_like, factors)),
            }
            _write(group["params"], whitenings, factors)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group, whitenings in zip(self.param_groups, self._whitenings, strict=True):
            state = self.state[group["params"][0]]
            factors = state["factors"]
            gradients = _sides(group["params"], lambda w: torch.zeros_like(w) if w.grad is None else w.grad)
            others = [factor @ factor.mT for factor in reversed(factors)]
            for factor, momentum, plain, whitening, other in zip(
                factors, state["momenta"], gradients, whitenings, others, strict=True
            ):
                gradient = whitening.gradients(torch.stack(plain))
                gradient.baddbmm_(other, factor, alpha=group["drift_penalty"])
                momentum.lerp_(gradient, 1 - MOMENTUM)
                factor.sub_(_orthogonalised(gradient.lerp_(momentum, MOMENTUM)), alpha=group["lr"])
            _write(group["params"], whitenings, factors)


def _sides(weights: list[Tensor], part: Callable[[Tensor], Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """`part` of each LoRA A matrix and of each B matrix, all with the rank as their first dimension."""
    half = len(weights) // 2
    return [part(a) for a in weights[:half]], [part(b).T for b in weights[half:]]


@torch.no_grad()
def _write(weights: list[Tensor], whitenings: tuple[Whitening, Whitening], factors: list[Tensor]) -> None:
    for side, whitening, factor in zip(_sides(weights, Tensor.detach), whitenings, factors, strict=True):
        for weight, value in zip(side, whitening.weights(factor), strict=True):
            weight.copy_(value)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that take each singular value near 1. The coefficients are Keller Jordan's."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
