"""Attention for rows that lie one after another in a call, each reading its own extent of the pool in place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from inspect_steering.engine.attention import Mixer, Scores, Slot, Step, attend
from inspect_steering.engine.paged_attention import Pages, find_pages, paged_attention
from inspect_steering.engine.pool import KeyValuePool, is_paged, places

# Rows with up to this many new tokens get a kernel of their own.
FEW_TOKENS = {"cpu": 4, "cuda": 1}


@dataclass
class Reads:
    """For each row: how many new tokens it has, where its extent starts, and its length with the new tokens.

    Attributes:
        slots: [2, row] where its mixers' states come from, and go.
    """

    counts: Sequence[int]
    starts: Sequence[int]
    lengths: Sequence[int]
    slots: Tensor
    _pages: dict[tuple[object, ...], Pages] = field(default_factory=dict)

    @cached_property
    def table(self) -> Tensor:
        """[3, rows + 1], as flash attention takes them."""
        rows = [[0, *accumulate(self.counts)], [*self.starts, 0], [*self.lengths, 0]]
        return torch.tensor(rows, dtype=torch.int32)

    @cached_property
    def most(self) -> tuple[int, int]:
        return max(self.counts), max(self.lengths)

    def pages(self, heads: int, keys: torch.Size, window: int | None) -> Pages:
        if (name := (heads, keys, window)) not in self._pages:
            counts, starts, lengths = torch.tensor([self.counts, self.starts, self.lengths])
            last = places(torch.stack([starts + lengths - counts, counts], dim=1).numpy())
            first = starts.repeat_interleave(counts).maximum(last + 1 - (window or keys[0]))
            self._pages[name] = find_pages(first, last, heads, keys)
        return self._pages[name]


class PackedStep(Step):
    """One forward call's view of the pool.

    Args:
        targets: Where each new token's key and value go.
        groups: The rows, in order. Each group is one kernel call.
        copies: Each is [2, n] places to copy from and to, once the new tokens are stored.

    Attributes:
        looped: Rows attended one at a time on an accelerator, which is slow there.
        mixed: The blocks whose mixers have run.
    """

    def __init__(
        self, pool: KeyValuePool, targets: Tensor, groups: Sequence[Reads], copies: Sequence[Tensor] = ()
    ) -> None:
        super().__init__()
        self._pool, self._targets, self._groups, self._copies = pool, targets, groups, copies
        self.looped = False
        self.mixed: set[int] = set()

    def attention(self, slot: Slot, query: Tensor, key: Tensor, value: Tensor, scores: Scores) -> Tensor:
        keys, values = self._stored(slot, "key", key), self._stored(slot, "value", value)
        kernel = _flash if _suits_flash(query, value, scores) else _row_by_row
        self.looped |= kernel is _row_by_row and not query.is_cpu
        parts = []
        for own, reads in zip(self._by_group(query), self._groups, strict=True):
            if is_paged(key) and is_paged(value) and reads.most[0] <= FEW_TOKENS["cpu"]:
                pages = reads.pages(own.shape[1], keys.shape, scores.window)
                parts.append(paged_attention(own, keys, values, pages, scores))
            else:
                parts.append(kernel(own, keys, values, reads, scores))
        return _joined(parts)

    def mix(self, mixer: Mixer, hidden: Tensor) -> Tensor:
        self.mixed.add(self.block)
        parts = []
        for left, reads in zip(self._by_group(hidden), self._groups, strict=True):
            slots = reads.slots = reads.slots.to(hidden.device)
            for count, equal in groupby(reads.counts):
                rows = len(list(equal))
                own = left[: rows * count].unflatten(0, (rows, count))
                parts.append(self._pool.states.run(self.block, mixer, own, slots[:, :rows]).flatten(0, 1))
                left, slots = left[rows * count :], slots[:, rows:]
        return _joined(parts)

    def _by_group(self, tokens: Tensor) -> Sequence[Tensor]:
        return tokens.split([sum(reads.counts) for reads in self._groups])

    def _stored(self, slot: Slot, name: str, new: Tensor) -> Tensor:
        stored = self._pool.tensor(slot, name, new)
        self._targets = self._targets.to(new.device)
        stored.index_copy_(0, self._targets, new)
        self._copies = [each.to(new.device) for each in self._copies]
        for sources, targets in self._copies:
            stored.index_copy_(0, targets, stored.index_select(0, sources))
        return stored


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _suits_flash(query: Tensor, value: Tensor, scores: Scores) -> bool:
    width = query.shape[2]
    return (
        query.is_cuda
        and torch.backends.cuda.is_flash_attention_available()
        and query.dtype != torch.float32
        and scores.cap is None
        and width == value.shape[2] <= 256
        and width % 8 == 0
        and torch.cuda.get_device_capability(query.device) >= (8, 0)
    )


def _flash(query: Tensor, keys: Tensor, values: Tensor, reads: Reads, scores: Scores) -> Tensor:
    table = reads.table = reads.table.to(query.device)
    window = {"window_size_left": scores.window - 1, "window_size_right": 0} if scores.window else {}
    # The operator behind `varlen_attn`, which takes each row's length only from torch 2.12 on.
    mixed, *_ = torch.ops.aten._flash_attention_forward(
        *(query, keys, values, table[0], table[1], *reads.most, 0.0, True, False),
        scale=scores.scale,
        seqused_k=table[2, :-1],
        **window,
    )
    return mixed


def _row_by_row(query: Tensor, keys: Tensor, values: Tensor, reads: Reads, scores: Scores) -> Tensor:
    keys, values = keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
    shared, reach = keys.shape[1], scores.window or len(keys[0, 0])
    mixed = []
    # Heads that share a key head become extra queries of it, so no key is repeated.
    grouped = query.unflatten(1, (shared, -1)).split(list(reads.counts))
    for own, count, start, length in zip(grouped, reads.counts, reads.starts, reads.lengths, strict=True):
        seen = min(length, reach + count - 1)
        key, value = (each.narrow(2, start + length - seen, seen) for each in (keys, values))
        key = key.contiguous() if is_paged(key) else key
        mixed.append(
            attend(own, key, value, None, scores) if count == 1 else _causal(own, key, value, scores)
        )
    return torch.cat(mixed).flatten(1, 2)


def _causal(query: Tensor, key: Tensor, value: Tensor, scores: Scores) -> Tensor:
    """A row's last tokens [count, key heads, groups, width] attend to all up to themselves."""
    count, shared, groups, _ = query.shape
    seen = key.shape[2]
    query = query.permute(1, 2, 0, 3)
    key, value = (each.transpose(0, 1).expand(shared, groups, -1, -1) for each in (key, value))
    if seen == count <= (scores.window or count) and scores.cap is None:
        mixed = scaled_dot_product_attention(query, key, value, is_causal=True, scale=scores.scale)
    else:
        mask = query.new_full((count, seen), -torch.inf)
        behind = mask.tril(seen - count - scores.window) if scores.window else 0
        mixed = attend(query, key, value, mask.triu(seen - count + 1) + behind, scores)
    return mixed.permute(2, 0, 1, 3)
