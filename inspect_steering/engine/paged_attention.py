"""Attention for a few new tokens of many rows on a CPU, as two calls of `embedding_bag`.

That is quicker than a call for each row. The keys lie transposed, so that the scores of `PAGE` neighbouring keys are
one weighted sum, as the mix of the values is.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from inspect_steering.engine.attention import Scores
from inspect_steering.engine.pool import PAGE, places


class Pages(NamedTuple):
    """The pages of keys that some queries read, query by query. A query is one head of one token.

    Attributes:
        query: [page] whose it is.
        offsets: [query + 1] where each query's pages begin.
        keys: [page, width] and `values` [page, PAGE]: the indices to sum over.
        unseen: [page, PAGE] marks the keys of other rows, and those past the query or its window.
    """

    query: Tensor
    offsets: Tensor
    keys: Tensor
    values: Tensor
    unseen: Tensor


def find_pages(first: Tensor, last: Tensor, heads: int, keys: torch.Size) -> Pages:
    """The pages of tokens that each attend from their place in `first` up to that in `last`."""
    capacity, key_heads, width = keys
    first, last = first.int().repeat_interleave(heads), last.int().repeat_interleave(heads)
    counts = last // PAGE - first // PAGE + 1
    query = torch.repeat_interleave(counts)
    page = places(torch.stack([first // PAGE, counts], dim=1).numpy()).int()[:, None]
    key_head = (query % heads // (heads // key_heads))[:, None]
    covered = page * PAGE + torch.arange(PAGE, dtype=torch.int32)
    # Another row's value may be NaN, which even a weight of 0 would let in.
    seen = covered.clamp(first[query, None], last[query, None])
    return Pages(
        query,
        torch.cat([counts.new_zeros(1), counts.cumsum(0, dtype=torch.int32)]),
        (key_head * width + torch.arange(width, dtype=torch.int32)) * (capacity // PAGE) + page,
        seen * key_heads + key_head,
        seen != covered,
    )


def paged_attention(query: Tensor, keys: Tensor, values: Tensor, pages: Pages, scores: Scores) -> Tensor:
    scaled = (query * scores.scale).flatten(0, 1).index_select(0, pages.query)
    weights = embedding_bag(
        pages.keys, keys.permute(1, 2, 0).view(-1, PAGE), mode="sum", per_sample_weights=scaled
    )
    if scores.cap is not None:
        weights = torch.tanh(weights / scores.cap) * scores.cap
    weights.masked_fill_(pages.unseen, -torch.inf)
    highest = torch.segment_reduce(weights.amax(dim=1), "max", offsets=pages.offsets, unsafe=True)
    weights.sub_(highest.index_select(0, pages.query)[:, None]).exp_()
    mixed = embedding_bag(
        pages.values.flatten(),
        values.flatten(0, 1),
        pages.offsets[:-1] * PAGE,
        mode="sum",
        per_sample_weights=weights.flatten(),
    )
    totals = torch.segment_reduce(weights.sum(dim=1), "sum", offsets=pages.offsets, unsafe=True)
    return mixed.div_(totals[:, None]).unflatten(0, query.shape[:2])
