"""How far each direction of a LoRA update would move the model's ordinary replies.

An update BA to a layer costs about |G^½ B A C^½|² / 2 nats of divergence a token, where C is the covariance
of the layer's inputs and G that of the gradients at its outputs (the K-FAC approximation of Martens and Grosse).
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

STRONG_DIRECTIONS = 96
# Added to each unit's variance, as a share of the mean.
# A unit that was small on the few thousand tokens measured may be large on others.
QUIETEST_UNIT = 0.3

# A LoRA's two linear maps: A reads the layer's input, and B writes to its output.
Pair = tuple[nn.Module, nn.Module]


@dataclass(frozen=True)
class Whitening:
    """Approximate inverse square roots of covariances: scale each unit, then shrink the main `directions` by `cuts`."""

    scales: Tensor
    directions: Tensor
    cuts: Tensor

    @classmethod
    def of(cls, samples: Tensor) -> "Whitening":
        """For the one covariance `samples.T @ samples`."""
        variances = samples.square().sum(dim=0)
        scales = (variances + QUIETEST_UNIT * variances.mean()).rsqrt()
        scaled, width = samples * scales, samples.shape[1]
        count = max(1, min(STRONG_DIRECTIONS, min(samples.shape) // 4))
        # Apple's GPU has no QR decomposition.
        _, *found = torch.svd_lowrank(scaled.cpu() if scaled.is_mps else scaled, q=count)
        sizes, directions = (each.to(scaled.device) for each in found)
        total = scaled.square().sum()
        rest = ((total - sizes.square().sum()).clamp(min=0.01 * total) / max(1, width - count)).sqrt()
        cuts = 1 - rest / sizes.clamp(min=rest)
        return cls((scales / rest)[None, None], directions[None], cuts[None, None])

    @classmethod
    def stacked(cls, parts: Sequence["Whitening"]) -> "Whitening":
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))

    def weights(self, whitened: Tensor) -> Tensor:
        """From whitened coordinates to the model's."""
        return self._cut(whitened) * self.scales

    def gradients(self, plain: Tensor) -> Tensor:
        """From the model's coordinates to whitened ones."""
        return self._cut(plain * self.scales)

    def _cut(self, rows: Tensor) -> Tensor:
        return rows.baddbmm(rows @ self.directions * self.cuts, self.directions.mT, alpha=-1)


def measure_sensitivity(
    pairs: Sequence[Pair], logits: Iterable[Tensor]
) -> dict[Pair, tuple[Whitening, Whitening]]:
    """The whitenings of each pair's input and output. `logits` runs ordinary text as it is iterated."""
    seen: dict[Pair, list[tuple[Tensor, Tensor]]] = defaultdict(list)
    inputs: dict[Pair, Tensor] = {}

    def keep(pair: Pair, read: Tensor, gradient: Tensor) -> None:
        read, gradient = read.flatten(0, -2), gradient.flatten(0, -2)
        # Each side is weighted by the other: a large input matters only where the output does.
        weighted = read * gradient.norm(dim=1, keepdim=True), gradient * read.norm(dim=1, keepdim=True)
        seen[pair].append((weighted[0].bfloat16().cpu(), weighted[1].bfloat16().cpu()))

    def on_input(pair: Pair, _: nn.Module, arguments: tuple[Tensor]) -> None:
        inputs[pair] = arguments[0].detach()

    def on_output(pair: Pair, _: nn.Module, arguments: tuple[Tensor], output: Tensor) -> None:
        if output.requires_grad:
            output.register_hook(partial(keep, pair, inputs.pop(pair)))

    hooks = [pair[0].register_forward_pre_hook(partial(on_input, pair)) for pair in pairs]
    hooks += [pair[1].register_forward_hook(partial(on_output, pair)) for pair in pairs]
    try:
        tokens = sum(map(_backward_from_noise, logits))
    finally:
        for hook in hooks:
            hook.remove()

    found = {}
    for pair in pairs:
        if parts := seen.pop(pair, None):
            (weight,) = pair[0].parameters()
            reads, writes = (torch.cat(side).to(weight) for side in zip(*parts, strict=True))
            if size := reads.square().sum().sqrt():
                found[pair] = Whitening.of(reads / size), Whitening.of(writes / tokens**0.5)
    return found


def _backward_from_noise(logits: Tensor) -> int:
    """Backpropagate noise whose covariance is the Fisher information of the logits. Returns the token count."""
    probabilities = logits.detach().softmax(dim=1)
    noise = torch.randn_like(probabilities) * probabilities.sqrt()
    logits.backward(noise - probabilities * noise.sum(dim=1, keepdim=True))
    return len(logits)
