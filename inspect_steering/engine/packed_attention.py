"""Attention for rows that lie one after another in a call, each reading its own extent of the pool in place."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from inspect_steering.engine.attention import Scores, Slot, Step, attend
from inspect_steering.engine.pool import KeyValuePool, places

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)", module=__name__)


@dataclass
class Reads:
    """For each row: how many new tokens it has, where its extent starts, and its length with the new tokens."""

    counts: Sequence[int]
    starts: Sequence[int]
    lengths: Sequence[int]
    _patterns: dict[tuple[object, ...], tuple[Tensor, Tensor]] = field(default_factory=dict)

    @cached_property
    def table(self) -> Tensor:
        """[3, rows + 1], as flash attention takes them."""
        rows = [[0, *accumulate(self.counts)], [*self.starts, 0], [*self.lengths, 0]]
        return torch.tensor(rows, dtype=torch.int32)

    @cached_property
    def most(self) -> tuple[int, int]:
        return max(self.counts), max(self.lengths)

    def pattern(self, heads: int, keys: torch.Size, window: int | None) -> tuple[Tensor, Tensor]:
        """For rows of one new token: a sparse matrix of the keys that each head reads, and each entry's row."""
        if (name := (heads, keys, window)) not in self._patterns:
            (capacity, shared, _), count = keys, heads * len(self.lengths)
            seen = np.minimum(self.lengths, window or capacity).repeat(heads)
            first = np.add(self.starts, self.lengths).repeat(heads) - seen
            rows = np.arange(count).repeat(seen)
            key_heads = (np.arange(count) % heads // (heads // shared)).repeat(seen)
            columns = places(np.stack([first, seen], axis=1)) * shared + torch.from_numpy(key_heads)
            ends = torch.from_numpy(np.pad(seen.cumsum(), (1, 0)))
            matrix = torch.sparse_csr_tensor(
                ends.int(),
                columns.int(),
                torch.zeros(len(rows)),
                (count, capacity * shared),
                check_invariants=False,
            )
            self._patterns[name] = matrix, torch.from_numpy(rows).int()
        return self._patterns[name]


class PackedStep(Step):
    """One forward call's view of the pool.

    Args:
        targets: Where each new token's key and value go.
        groups: The rows, in order. Each group is one kernel call.
        copies: [2, n] places to copy from and to, once the new tokens are stored.

    Attributes:
        looped: Rows attended one at a time on an accelerator, which is slow there.
    """

    def __init__(
        self, pool: KeyValuePool, targets: Tensor, groups: Sequence[Reads], copies: Tensor | None = None
    ) -> None:
        super().__init__()
        self._pool, self._targets, self._groups, self._copies = pool, targets, groups, copies
        self.looped = False

    def attention(self, slot: Slot, query: Tensor, key: Tensor, value: Tensor, scores: Scores) -> Tensor:
        keys, values = self._stored(slot, "key", key), self._stored(slot, "value", value)
        kernel = _flash if _suits_flash(query, value, scores) else _row_by_row
        self.looped |= kernel is _row_by_row and not query.is_cpu
        suits_sparse = query.is_cpu and query.dtype == torch.float32
        queries = query.split([sum(reads.counts) for reads in self._groups])
        mixed = [
            (_sparse if suits_sparse and reads.most[0] == 1 else kernel)(each, keys, values, reads, scores)
            for each, reads in zip(queries, self._groups, strict=True)
        ]
        return mixed[0] if len(mixed) == 1 else torch.cat(mixed)

    def _stored(self, slot: Slot, name: str, new: Tensor) -> Tensor:
        stored = self._pool.tensor(slot, name, new)
        self._targets = self._targets.to(new.device)
        stored.index_copy_(0, self._targets, new)
        if self._copies is not None:
            self._copies = self._copies.to(new.device)
            stored.index_copy_(0, self._copies[1], stored.index_select(0, self._copies[0]))
        return stored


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


def _sparse(query: Tensor, keys: Tensor, values: Tensor, reads: Reads, scores: Scores) -> Tensor:
    """One new token of each row, as two sparse products. On a CPU that takes half the time of a call for each row."""
    pattern, rows = reads.pattern(query.shape[1], keys.shape, scores.window)
    ends = pattern.crow_indices()
    weights = torch.sparse.sampled_addmm(
        pattern, query.flatten(0, 1), keys.flatten(0, 1).T, beta=0, alpha=scores.scale
    ).values()
    if scores.cap is not None:
        weights = torch.tanh(weights / scores.cap) * scores.cap
    highest = torch.segment_reduce(weights, "max", offsets=ends, unsafe=True)
    weights = (weights - highest.index_select(0, rows)).exp_()
    mixed = embedding_bag(
        pattern.col_indices(), values.flatten(0, 1), ends[:-1], mode="sum", per_sample_weights=weights
    )
    totals = torch.segment_reduce(weights, "sum", offsets=ends, unsafe=True)
    return (mixed / totals[:, None]).unflatten(0, query.shape[:2])


def _row_by_row(query: Tensor, keys: Tensor, values: Tensor, reads: Reads, scores: Scores) -> Tensor:
    keys, values = keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
    shared, reach = keys.shape[1], scores.window or len(keys[0, 0])
    mixed = []
    # Heads that share a key head become extra queries of it, so no key is repeated.
    grouped = query.unflatten(1, (shared, -1)).split(list(reads.counts))
    for own, count, start, length in zip(grouped, reads.counts, reads.starts, reads.lengths, strict=True):
        seen = min(length, reach + count - 1)
        key, value = (
            keys.narrow(2, start + length - seen, seen),
            values.narrow(2, start + length - seen, seen),
        )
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
