"""Mixers, which carry a state from token to token in place of attention, on the packed path. Qwen3.5 has them.

A mixer gets the rows that have equally many new tokens as one batch, with their states in a cache of its own kind.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from torch import Tensor, nn
from transformers import DynamicCache

from inspect_steering.engine.attention import Mixer, Step

CACHE_KEYS = {"cache", "cache_params", "past_key_values"}
# Slot 0 takes a CUDA graph's padding. This one holds the zeros from which a new row starts.
BLANK_SLOT = 1

# Not every block passes its keywords on to its mixer.
running_step: ContextVar[Step | None] = ContextVar("running_step", default=None)


def intercept_mixers(blocks: nn.ModuleList) -> bool:
    """Send the mixers' calls to the running step. Returns whether there are any. Each has a short convolution."""
    mixers = [
        module
        for module in blocks.modules()
        if any(isinstance(each, nn.Conv1d) for each in module.children())
    ]
    for module in mixers:
        module.forward = partial(_forward, module.forward)
    return bool(mixers)


def _forward(own: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    if (step := running_step.get()) is None:
        return own(*args, **kwargs)
    (key,) = kwargs.keys() & CACHE_KEYS
    hidden = args[0] if args else kwargs["hidden_states"]
    return step.mix(lambda rows, cache: own(rows, **{key: cache}), hidden[0])[None]


@dataclass
class _State:
    """One of a mixer's states. Its cache looks for it in `states[number]`, and `stored` has it for every slot."""

    states: dict[int, Any]
    number: int
    stored: Tensor


class MixerStates:
    """The states of each block's mixer, with a slot for each row."""

    def __init__(self, config: Any) -> None:
        self._config, self._slots = config, 0
        self._caches: dict[int, Any] = {}
        self._held: dict[int, list[_State]] = {}

    @property
    def slot_bytes(self) -> int:
        return sum(each.stored[0].nbytes for each in chain(*self._held.values()))

    @property
    def nbytes(self) -> int:
        return self._slots * self.slot_bytes

    def reserve(self, slot: int) -> bool:
        """Make room up to this slot. Returns whether the tensors have moved."""
        if slot < self._slots:
            return False
        self._slots = slot * 5 // 4 + 1
        for each in chain(*self._held.values()):
            old, each.stored = each.stored, each.stored.new_zeros((self._slots, *each.stored.shape[1:]))
            each.stored[: len(old)] = old
        return True

    def run(self, block: int, mixer: Mixer, rows: Tensor, slots: Tensor) -> Tensor:
        """Mix `rows` [row, token, width]. `slots` [2, row] says where each one's states come from, and go."""
        if block not in self._caches:
            self._set_up(block, mixer, rows[:1, :1].repeat(1, 2, 1))
        held = self._held[block]
        for each in held:
            each.states[each.number] = each.stored.index_select(0, slots[0].to(each.stored.device))
        mixed = mixer(rows, self._caches[block])
        for each in held:
            each.stored.index_copy_(0, slots[1].to(each.stored.device), each.states[each.number])
            # Otherwise every block would hold a second copy.
            each.states[each.number] = None
        return mixed

    def _set_up(self, block: int, mixer: Mixer, tokens: Tensor) -> None:
        """One call makes the cache ready, and shows which states the mixer has."""
        mixer(tokens, cache := DynamicCache(config=self._config))
        layer: Any = cache.layers[block]
        held = [
            _State(states, number, like.new_zeros((self._slots, *like.shape[1:])))
            for states in (layer.conv_states, layer.recurrent_states)
            for number, like in states.items()
            if like is not None
        ]
        # Mamba's forgets its state when given several tokens. Half precision would hide that, but not for a NaN.
        for poisoned in held:
            for each in held:
                each.states[each.number].fill_(math.nan if each is poisoned else 0)
            if mixer(tokens, cache).isfinite().all():
                raise NotImplementedError("its mixers cannot go on from a state")
        self._caches[block], self._held[block] = cache, held
