"""The engine's attention, registered with transformers as one more implementation.

Many rows run as one sequence. A `Step`, passed among the model's keywords, knows what each token may see.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

ATTENTION = "inspect_steering"
STEP_KEY = "inspect_steering_step"

# A block's number, and how often that block has attended before in this forward call.
Slot = tuple[int, int]
# Runs a block's mixer on states [row, token, width] with a cache.
Mixer = Callable[[Tensor, Any], Tensor]


class Scores(NamedTuple):
    """How a block scales and caps its attention scores, and how far back it looks."""

    scale: float
    cap: float | None
    window: int | None


class Step(ABC):
    """One forward call's layout of rows, and their keys and values so far.

    Attributes:
        block: The number of the block that is running.
        seen: The `Scores` of each attention call so far.
    """

    def __init__(self) -> None:
        self.block = 0
        self.seen: dict[Slot, Scores] = {}

    @abstractmethod
    def attention(self, slot: Slot, query: Tensor, key: Tensor, value: Tensor, scores: Scores) -> Tensor:
        """Store the new keys and values, and attend. All tensors are [tokens, heads, width]."""

    def mix(self, mixer: Mixer, hidden: Tensor) -> Tensor:
        """Run a mixer (see `recurrent.py`) on each row's part of `hidden` [tokens, width]."""
        raise NotImplementedError("its blocks carry a state")


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scores: Scores) -> Tensor:
    """Attention on tensors of [batch, heads, tokens, width]. The mask is added to the scores."""
    if query.requires_grad and torch.is_autocast_enabled("cpu"):
        # On a CPU, attention's gradient takes twice as long in bfloat16.
        with torch.autocast("cpu", enabled=False):
            return attend(
                query.float(), key.float(), value.float(), None if mask is None else mask.float(), scores
            )
    if scores.cap is None:
        return scaled_dot_product_attention(query, key, value, mask, scale=scores.scale)
    capped = torch.tanh(query @ key.mT * scores.scale / scores.cap) * scores.cap
    return (capped if mask is None else capped + mask).softmax(-1, dtype=torch.float32).to(
        value.dtype
    ) @ value


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    # Sinks, position biases and a sparse model's chosen keys come as further tensors.
    for name, each in (kwargs | {"attention_mask": attention_mask}).items():
        if isinstance(each, Tensor) and name not in ("position_ids", "cache_position"):
            raise NotImplementedError(f"its attention takes `{name}`")
    step: Step = kwargs[STEP_KEY]
    slot = step.block, 0
    # Gradient checkpointing runs a block again, which must take no more memory.
    while slot in step.seen and not torch.is_grad_enabled():
        slot = step.block, slot[1] + 1
    scores = step.seen[slot] = Scores(scaling or query.shape[-1] ** -0.5, softcap, sliding_window)
    query, key, value = (each[0].transpose(0, 1) for each in (query, key, value))
    return step.attention(slot, query, key, value, scores)[None], None


AttentionInterface.register(ATTENTION, _attention)
