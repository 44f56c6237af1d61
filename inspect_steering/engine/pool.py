"""The keys and values of running rows, and of finished ones for as long as there is room: the prefix cache.

Each row has one unbroken extent of the pool, which attention reads in place. New extents go on top, and when
the top is reached, the pool is packed again.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from inspect_steering.engine.attention import Slot
from inspect_steering.engine.memory import spare_bytes
from inspect_steering.engine.prefixes import PrefixIndex, inherit_measures, prefix_key
from inspect_steering.engine.recurrent import BLANK_SLOT, MixerStates
from inspect_steering.engine.rows import Row

CPU_BYTES = 4 * 2**30
LEAST_BYTES = 2**24
# The pool has this share more than it needs, so that it is not packed again at every step.
SLACK = {"cpu": 1 / 3, "cuda": 1 / 12}
# Waiting rows start once this share of the pool is free for them, so that their prompts are read together.
LEAST_ADMITTED = 1 / 12
# How many neighbouring keys `paged_attention` scores at once.
PAGE = 32
# A template may rewrite about this many of a prompt's last tokens once the turn is over.
REWRITTEN_TOKENS = 16


@dataclass(eq=False)
class Extent:
    """A row's place in the pool.

    Attributes:
        filled: How many of its tokens are there.
        key: Its entry in its adapter's index, if it has one.
        slot: Where its mixers' states are, if the model has mixers.
    """

    row: Row
    adapter: Hashable
    prompt_length: int
    start: int = 0
    size: int = 0
    filled: int = 0
    key: bytes = b""
    slot: int = 0


class KeyValuePool:
    """Stores all rows' keys and values. Place 0 is reserved: a CUDA graph's padding writes there.

    Args:
        state_bytes: The size of one row's states in the model's mixers, if it has any.

    Attributes:
        graphs: The CUDA graphs over it. They hold the tensors' addresses, so they go when the tensors move.
        moves: How often extents have changed their places.
        row_cost: The room that a row takes beside its tokens: for its own states, and a finished row's.
    """

    def __init__(self, model: PreTrainedModel, token_bytes: int, state_bytes: int) -> None:
        self._model, self._token_bytes, self.has_states = model, token_bytes, bool(state_bytes)
        self._slack = SLACK.get(model.device.type, SLACK["cuda"])
        self.row_cost, self.moves = 2 * state_bytes // token_bytes, 0
        self.clear()

    def clear(self) -> None:
        self.graphs: Any = None
        self.states = MixerStates(self._model.config)
        self._tensors: dict[tuple[Slot, str], Tensor] = {}
        self._capacity, self._top = 0, 1
        self._live: dict[Extent, None] = {}
        self._most_live, self._has_conversations = 0, False
        # Oldest first.
        self._idle: dict[Extent, None] = {}
        self._indexes: dict[Hashable, PrefixIndex[Extent]] = defaultdict(PrefixIndex)
        self._budget = 0

    def release_if_idle(self) -> None:
        if not self._live:
            self.clear()

    @property
    def token_bytes(self) -> int:
        return sum(tensor[0].nbytes for tensor in self._tensors.values())

    def tensor(self, slot: Slot, name: str, like: Tensor) -> Tensor:
        if (slot, name) not in self._tensors:
            self._tensors[slot, name] = _empty(name, like, self._capacity)
        return self._tensors[slot, name]

    def room(self) -> int:
        """How many more tokens the running rows may take."""
        if not (self._budget and self._live):
            spare = spare_bytes(
                self._model, CPU_BYTES, self._capacity * self.token_bytes + self.states.nbytes
            )
            # Keys and states do not give memory back to each other, and either may grow to the whole budget.
            self._budget = max(self._capacity, int(spare // self._token_bytes // (1 + self.has_states)))
        return int(self._budget / (1 + self._slack)) - sum(
            extent.size + self.row_cost for extent in self._live
        )

    @property
    def is_empty(self) -> bool:
        return not self._live

    @property
    def is_crowded(self) -> bool:
        return bool(self._live) and self.room() < LEAST_ADMITTED * self._budget

    def open(self, row: Row, adapter: Hashable) -> Extent:
        """Start an extent for `resize` to place. A row that continues a finished one takes over its cache."""
        extent = Extent(row, adapter, len(row.tokens))
        for old, shared in self._indexes[adapter].neighbours(prefix_key(row)):
            shared = min(shared, old.filled)
            if old in self._idle and self._continues(row, old, shared):
                self._forget(old)
                self._has_conversations |= len(row.tokens) > old.filled
                extent.start, extent.size, extent.slot = old.start, old.size, old.slot
                extent.filled = row.reused = min(shared, len(row.tokens) - 1)
                inherit_measures(row, old.row, extent.filled)
                break
        self._live[extent] = None
        self._most_live = max(self._most_live, len(self._live))
        if self.has_states and not extent.slot:
            extent.slot = self._free_slot()
        return extent

    def _continues(self, row: Row, old: Extent, shared: int) -> bool:
        if self.has_states:
            # A state cannot be taken back to an earlier token.
            return shared == old.filled < len(row.tokens)
        return shared >= max(old.prompt_length - REWRITTEN_TOKENS, old.prompt_length // 2, 1)

    def _free_slot(self) -> int:
        if len(self._idle) > self._most_live:
            self._forget(next(iter(self._idle)))
        taken = {extent.slot for extent in (*self._live, *self._idle)}
        return next(slot for slot in count(BLANK_SLOT + 1) if slot not in taken)

    def publish(self, extent: Extent) -> tuple[Extent, int]:
        """Let later rows copy from an extent. Returns its own best source, and the length they share."""
        index, extent.key = self._indexes[extent.adapter], prefix_key(extent.row)
        found = [(each, min(shared, each.filled)) for each, shared in index.neighbours(extent.key)]
        index.add(extent.key, extent)
        donor, shared = max(found, key=lambda pair: pair[1], default=(extent, 0))
        return donor, 0 if self.has_states else min(shared, len(extent.row.tokens) - 1)

    def close(self, extent: Extent, keep: bool) -> None:
        self._forget(extent)
        if keep and extent.filled:
            # A row that is put back to wait goes on growing, and this one must not.
            extent.row = replace(extent.row, tokens=extent.row.tokens[: extent.filled])
            extent.size, extent.key = extent.filled, prefix_key(extent.row)
            self._indexes[extent.adapter].add(extent.key, extent)
            self._idle[extent] = None

    def _forget(self, extent: Extent) -> None:
        if extent.key:
            self._indexes[extent.adapter].remove(extent.key, extent)
        self._live.pop(extent, None)
        self._idle.pop(extent, None)

    def resize(self, sizes: Mapping[Extent, int]) -> None:
        if self.has_states and self.states.reserve(max((extent.slot for extent in sizes), default=0)):
            self.graphs = None
        growing = {extent: size for extent, size in sizes.items() if size > extent.size}
        for extent, size in growing.items():
            extent.size = size
        if self._top + sum(growing.values()) <= self._capacity:
            self._move(list(growing), self._capacity)
        else:
            self._pack()

    def _pack(self) -> None:
        live = 1 + sum(extent.size for extent in self._live)
        # A finished row may be a conversation waiting for a tool. Room is reserved for such rows only
        # after one has been continued.
        waiting = islice(reversed(self._idle), self._most_live * self._has_conversations)
        wanted = max(
            (live + sum(each.size for each in waiting)) * (1 + self._slack), LEAST_BYTES / self._token_bytes
        )
        capacity = (
            self._capacity
            if wanted <= self._capacity * (1 + self._slack / 2)
            else int(min(wanted, self._budget))
        )
        capacity = max(capacity, live)
        spare = capacity / (1 + self._slack / 2) - live
        for extent in list(reversed(self._idle)):
            if extent.size <= spare:
                spare -= extent.size
            else:
                self._forget(extent)
        self._top = 1
        self._move([*self._live, *self._idle], capacity)

    def _move(self, extents: Sequence[Extent], capacity: int) -> None:
        """Put the extents on top, one after another."""
        sources = places([(extent.start, extent.filled) for extent in extents])
        for extent in extents:
            extent.start, self._top = self._top, self._top + extent.size
        targets = places([(extent.start, extent.filled) for extent in extents])
        if capacity != self._capacity:
            self.graphs = None
        elif not len(sources):
            return
        self.moves += 1
        devices = {each.device for each in self._tensors.values()}
        on_device = {device: torch.stack([sources, targets]).to(device) for device in devices}
        for name in self._tensors:
            source, target = on_device[self._tensors[name].device]
            moved = self._tensors[name].index_select(0, source)
            if capacity != self._capacity:
                self._tensors[name] = _empty(name[1], moved, capacity)
            self._tensors[name].index_copy_(0, target, moved)
        self._capacity = capacity


def is_paged(keys: Tensor) -> bool:
    """Whether such keys are stored for `paged_attention`."""
    return keys.is_cpu and keys.dtype == torch.float32


def _empty(name: str, like: Tensor, capacity: int) -> Tensor:
    """[place, head, width]. In the memory of paged keys, the place is the last dimension."""
    if name != "key" or not is_paged(like):
        return like.new_empty((capacity, *like.shape[1:]))
    # With an odd number of pages, one key's numbers do not all fall into the same set of the CPU's cache.
    return like.new_empty((*like.shape[1:], ((capacity // PAGE + 1) | 1) * PAGE)).movedim(-1, 0)


def places(runs: Sequence[tuple[int, int]] | np.ndarray) -> Tensor:
    """All the places of runs, each given as its start and its length."""
    starts, lengths = np.array(runs, np.int64).reshape(-1, 2).T
    return torch.from_numpy(
        np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    )
