"""The usual way to steer, which both speed benchmarks compare ours with: `generate` on a padded batch, with a hook."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

# Left to itself torch may choose cuDNN, which plans anew for each length and takes over twice as long.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def steered(states: Tensor, vectors: Tensor) -> Tensor:
    """Add each row's vector, scaled by the norm of the state, to states of shape [row, token, width]."""
    exact = states.float()
    return (exact + vectors[:, None] * exact.norm(dim=2, keepdim=True)).to(states.dtype)


def generate_with_hook(
    model: Any,
    tokens: Tensor,
    mask: Tensor,
    vectors: Tensor,
    layers: Sequence[int],
    position: str,
    **options: Any,
) -> Tensor:
    """Continue left-padded prompts while steering. Returns each prompt followed by its reply.

    Args:
        vectors: For each row, a unit vector times its strength.
        position: `final` steers the prompt's last token, `persistent` the reply too, and `all` every token.
        options: Arguments of `generate`.
    """

    def hook(module: Any, inputs: Any, states: Tensor) -> None:
        is_prompt = states.shape[1] > 1
        if is_prompt or position != "final":
            chosen = states if position == "all" else states[:, -1:]
            chosen.copy_(steered(chosen, vectors))

    with sdpa_kernel(ATTENTION), ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(model.model.layers[layer].register_forward_hook(hook))
        return model.generate(tokens, attention_mask=mask, **options)
