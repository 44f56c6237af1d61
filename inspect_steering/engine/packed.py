"""A batch that rows join and leave at any step, with their keys and values in the pool."""

from collections.abc import Hashable
from itertools import accumulate

import torch
from torch import Tensor

from inspect_steering.engine.attention import STEP_KEY
from inspect_steering.engine.edits import EditPlan, shifted
from inspect_steering.engine.graphs import Graphs
from inspect_steering.engine.packed_attention import PackedStep, Reads
from inspect_steering.engine.pool import Extent, KeyValuePool, places
from inspect_steering.engine.prefixes import inherit_measures
from inspect_steering.engine.rows import Row
from inspect_steering.engine.weights import Weights

# A step reads at most this many prompt tokens, so that running replies go on meanwhile.
PREFILL_TOKENS = {"cpu": 1024, "cuda": 8192}
# A row gets room for this many new tokens at first, since few replies reach a generous `max_tokens`.
USUAL_REPLY_TOKENS = 256


class PackedBatch:
    """The rows of one adapter. Each step runs one new token of every reply, and then pieces of new prompts.

    Attributes:
        last_step: For the check that a model can run like this.
    """

    def __init__(self, weights: Weights, pool: KeyValuePool, adapter: Hashable, graphs: bool = False) -> None:
        self._weights, self._pool, self._adapter, self._graphs = weights, pool, adapter, graphs
        # The length that each row is expected to reach at most.
        self._longest: dict[Row, int] = {}
        self._waiting: dict[Row, None] = {}
        self._extents: dict[Row, Extent] = {}
        self.last_step: PackedStep | None = None

    @property
    def is_stalled(self) -> bool:
        return not self._extents

    def add(self, row: Row, longest: int) -> None:
        """Queue a row that is expected to grow to at most `longest` tokens."""
        self._longest[row], self._waiting[row] = longest, None

    def remove(self, row: Row, keep: bool = True) -> None:
        """Drop a row. With `keep`, later rows may reuse its keys and values."""
        del self._longest[row]
        self._waiting.pop(row, None)
        if row in self._extents:
            self._pool.close(self._extents.pop(row), keep)

    def advance(self) -> tuple[list[Row], Tensor]:
        """One step. Returns the rows that have reached their last token, and its logits."""
        self._make_room()
        extents = self._extents.values()
        replying = [each for each in extents if each.key and each.filled == len(each.row.tokens) - 1]
        if self._graphs and replying and len(replying) == len(extents):
            self._pool.graphs = self._pool.graphs or Graphs(self._weights)
            logits = self._pool.graphs.step(self._pool, replying)
            if logits is not None:
                for extent in replying:
                    extent.filled += 1
                return [extent.row for extent in replying], logits
        return self._step(replying) if extents else ([], torch.empty(0))

    def _size(self, row: Row, more: int) -> int:
        """The room to reserve for a row and `more` tokens. Reasoning can take it past its expected length."""
        left = self._longest[row] - len(row.tokens)
        return len(row.tokens) + (min(more, left) if left > 0 else more)

    def _make_room(self) -> None:
        pool = self._pool
        full = [extent for extent in self._extents.values() if extent.size < len(extent.row.tokens)]
        if not full and (not self._waiting or pool.is_crowded):
            return
        sizes, room = {}, pool.room()
        for extent in full:
            size = self._size(
                extent.row, max(USUAL_REPLY_TOKENS, (extent.filled - extent.prompt_length) // 2)
            )
            if size - extent.size <= room or len(self._extents) == 1:
                sizes[extent], room = size, room - size + extent.size
            else:
                # It goes on once others have finished, from whatever the pool still has of it.
                room += extent.size
                pool.close(self._extents.pop(extent.row), keep=True)
                self._waiting = {extent.row: None} | self._waiting
        for row in list(self._waiting):
            if (size := self._size(row, USUAL_REPLY_TOKENS)) > room and not pool.is_empty:
                break
            del self._waiting[row]
            self._extents[row] = pool.open(row, self._adapter)
            sizes[self._extents[row]], room = size, room - size
        pool.resize(sizes)

    def _step(self, replying: list[Extent]) -> tuple[list[Row], Tensor]:
        begins = {extent: extent.filled for extent in replying}
        for extent in replying:
            extent.filled += 1
        borrowed = self._take_prompts(begins)
        spans = [(extent.row, begin, extent.filled) for extent, begin in begins.items()]
        ends = dict(
            zip((row for row, _, _ in spans), accumulate(end - b for _, b, end in spans), strict=True)
        )
        # Rows with one new token get a kernel of their own.
        parts = filter(None, [list(begins)[: len(replying)], list(begins)[len(replying) :]])
        groups = [
            Reads([e.filled - begins[e] for e in part], [e.start for e in part], [e.filled for e in part])
            for part in parts
        ]
        targets = places([(extent.start + begin, extent.filled - begin) for extent, begin in begins.items()])
        self.last_step = PackedStep(self._pool, targets, groups, _copies(borrowed))
        ready = [row for row, _, end in spans if end == len(row.tokens)]
        device = self._weights.device
        inputs = {
            "input_ids": torch.tensor(
                [[t for row, b, end in spans for t in row.tokens[b:end]]], device=device
            ),
            "position_ids": places([(begin, end - begin) for _, begin, end in spans])[None].to(device),
            "logits_to_keep": torch.tensor([ends[row] - 1 for row in ready], dtype=torch.long),
            STEP_KEY: self.last_step,
        }
        edits = EditPlan(
            spans, lambda row, positions: shifted(positions, ends[row] - self._extents[row].filled)
        )
        logits, _ = self._weights.forward(inputs, edits)
        for extent, (donor, length) in borrowed.items():
            inherit_measures(extent.row, donor.row, length)
        return ready, logits[0]

    def _take_prompts(self, begins: dict[Extent, int]) -> dict[Extent, tuple[Extent, int]]:
        """Add pieces of prompts to `begins`. Returns the source and length of each prefix to copy."""
        borrowed = {}
        left = PREFILL_TOKENS.get(self._weights.device.type, PREFILL_TOKENS["cpu"])
        for extent in [each for each in self._extents.values() if each not in begins]:
            if left <= 0:
                break
            if not extent.key:
                donor, length = self._pool.publish(extent)
                if length > extent.filled:
                    borrowed[extent] = donor, length
                    extent.filled = extent.row.reused = length
                    # Copying is not free either.
                    left -= min(length // 32, left - 1)
            begins[extent] = extent.filled
            extent.filled = min(len(extent.row.tokens), extent.filled + left)
            left -= extent.filled - begins[extent]
        return borrowed


def _copies(borrowed: dict[Extent, tuple[Extent, int]]) -> Tensor | None:
    """The pool's places to copy from and to, as [2, n].

    All copies happen at once, so a prefix that the donor itself copies in this step is read from its origin.
    """
    sources: dict[Extent, Tensor] = {}
    for extent, (donor, length) in borrowed.items():
        passed_on = sources.get(donor, torch.empty(0, dtype=torch.long))[:length]
        sources[extent] = torch.cat(
            [passed_on, torch.arange(donor.start + len(passed_on), donor.start + length)]
        )
    targets = places([(extent.start, length) for extent, (_, length) in borrowed.items()])
    return torch.stack([torch.cat(list(sources.values())), targets]) if borrowed else None
