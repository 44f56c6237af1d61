"""Attention over a token tree: each new node attends to its ancestors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from inspect_steering.engine.attention import Scores, Slot, Step, attend
from inspect_steering.engine.tree import Tiles


class KeyValueStore:
    """The keys and values of every node so far, for each attention call."""

    def __init__(self) -> None:
        self._stored: dict[tuple[Slot, str], Tensor] = {}

    def extend(self, slot: tuple[Slot, str], first: int, new: Tensor) -> Tensor:
        """Put `new` [n, heads, width] at node `first`, and return the tensor of all nodes."""
        if first == 0:
            self._stored[slot] = new.contiguous()
            return self._stored[slot]
        stored, end = self._stored[slot], first + len(new)
        if end > len(stored):
            grown = stored.new_empty((end + max(4 * len(new), end // 4), *new.shape[1:]))
            grown[:first] = stored[:first]
            stored = self._stored[slot] = grown
        stored[first:end] = new
        return stored


class TreeStep(Step):
    """One forward call's view of the tree."""

    def __init__(self, tiles: Tiles, first: int, store: KeyValueStore) -> None:
        super().__init__()
        self._tiles, self._first, self._store = tiles, first, store
        self._layouts: dict[Any, tuple[Tensor, Tensor]] = {}

    def attention(self, slot: Slot, query: Tensor, key: Tensor, value: Tensor, scores: Scores) -> Tensor:
        count, heads, width = query.shape
        shared = key.shape[1]
        groups = heads // shared
        nodes, mask = self._layout(query, scores.window, groups)
        tiles, size = len(nodes), mask.shape[2] // groups

        def fetch(name: str, new: Tensor) -> Tensor:
            stored = self._store.extend((slot, name), self._first, new)
            return stored.index_select(0, nodes.flatten()).unflatten(0, nodes.shape).transpose(1, 2)

        if tiles * size > count:
            query = pad(query, (0, 0, 0, 0, 0, tiles * size - count))
        # Heads that share a key head become extra queries of it, so no key is repeated.
        queries = query.reshape(tiles, size, shared, groups, width).transpose(1, 2).flatten(2, 3)
        mixed = attend(queries, fetch("key", key), fetch("value", value), mask, scores)
        return mixed.unflatten(2, (size, groups)).transpose(1, 2).reshape(tiles * size, heads, -1)[:count]

    def _layout(self, like: Tensor, window: int | None, groups: int) -> tuple[Tensor, Tensor]:
        """The keys to fetch and the additive mask, on the device of the block that asks."""
        wanted = (like.device, like.dtype, window, groups)
        if wanted not in self._layouts:
            distance = torch.from_numpy(self._tiles.distance).to(like.device)
            hidden = (distance < 0) | (distance >= window) if window else distance < 0
            mask = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            keys = torch.from_numpy(self._tiles.keys).to(like.device)
            self._layouts[wanted] = keys, mask.repeat_interleave(groups, dim=1)[:, None]
        return self._layouts[wanted]
