"""Attention over a token tree, registered with transformers as one more attention implementation."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from inspect_steering.engine.tree import Tiles

TREE_ATTENTION = "inspect_steering_tree"


class KeyValueStore:
    """The keys and values of every node so far, for each attention module: the engine's KV cache."""

    def __init__(self) -> None:
        self._stored: dict[tuple[nn.Module, str], Tensor] = {}

    def extend(self, slot: tuple[nn.Module, str], first: int, new: Tensor) -> Tensor:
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


class TreeStep:
    """One forward call's view of the tree. It reaches `tree_attention` through the model's keywords."""

    def __init__(self, tiles: Tiles, first: int, store: KeyValueStore) -> None:
        self.first = first
        self.store = store
        self.windows: list[int | None] = []
        self._tiles = tiles
        self._layouts: dict[Any, tuple[Tensor, Tensor]] = {}

    def layout(self, like: Tensor, window: int | None, groups: int) -> tuple[Tensor, Tensor]:
        """The keys to fetch and the additive mask, on the device of the block that asks."""
        wanted = (like.device, like.dtype, window, groups)
        if wanted not in self._layouts:
            distance = torch.from_numpy(self._tiles.distance).to(like.device)
            hidden = (distance < 0) | (distance >= window) if window else distance < 0
            mask = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
            keys = torch.from_numpy(self._tiles.keys).to(like.device)
            self._layouts[wanted] = keys, mask.repeat_interleave(groups, dim=1)[:, None]
        return self._layouts[wanted]


def tree_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tree_step: TreeStep,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """Each new node attends to its ancestors. Tensors come as [1, heads, nodes, width]."""
    # Sinks, position biases and a sparse model's chosen keys come as further tensors.
    if unknown := [
        name for name, each in kwargs.items() if isinstance(each, Tensor) and name != "position_ids"
    ]:
        raise NotImplementedError(f"its attention takes `{unknown[0]}`")
    tree_step.windows.append(sliding_window)
    _, heads, count, width = query.shape
    shared = key.shape[1]
    groups = heads // shared
    nodes, mask = tree_step.layout(query, sliding_window, groups)
    tiles, size = len(nodes), mask.shape[2] // groups

    def fetch(name: str, new: Tensor) -> Tensor:
        stored = tree_step.store.extend((module, name), tree_step.first, new[0].transpose(0, 1))
        return stored.index_select(0, nodes.flatten()).unflatten(0, nodes.shape).transpose(1, 2)

    keys, values = fetch("key", key), fetch("value", value)
    queries = query[0].transpose(0, 1)
    if tiles * size > count:
        queries = pad(queries, (0, 0, 0, 0, 0, tiles * size - count))
    # Heads that share a key head become extra queries of it, so no key is repeated.
    queries = queries.reshape(tiles, size, shared, groups, width).transpose(1, 2).flatten(2, 3)
    if softcap is None:
        mixed = scaled_dot_product_attention(queries, keys, values, mask, scale=scaling)
    else:
        scores = torch.tanh(queries @ keys.mT * (scaling or width**-0.5) / softcap) * softcap + mask
        mixed = scores.softmax(-1, dtype=torch.float32).to(values.dtype) @ values
    mixed = mixed.unflatten(2, (size, groups)).transpose(1, 2).reshape(1, tiles * size, heads, -1)
    return mixed[:, :count], None


AttentionInterface.register(TREE_ATTENTION, tree_attention)
