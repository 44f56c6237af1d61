"""A batch that rows join and leave at any step, with their keys and values in the pool."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor

from inspect_steering.engine.attention import STEP_KEY
from inspect_steering.engine.edits import EditPlan, shifted
from inspect_steering.engine.graphs import Graphs, Launch
from inspect_steering.engine.packed_attention import FEW_TOKENS, PackedStep, Reads
from inspect_steering.engine.pool import Extent, KeyValuePool, places
from inspect_steering.engine.prefixes import inherit_measures
from inspect_steering.engine.recurrent import BLANK_SLOT
from inspect_steering.engine.rows import Row
from inspect_steering.engine.weights import Weights

# A step reads at most this many prompt tokens, so that running replies go on meanwhile.
PREFILL_TOKENS = {"cpu": 1024, "cuda": 8192}
# A row gets room for this many new tokens at first, since few replies reach a generous `max_tokens`.
USUAL_REPLY_TOKENS = 256

# The rows of one step, each with the position of its first new token. Its last is the extent's last.
Pieces = dict[Extent, int]


class PackedBatch:
    """The rows of one adapter. Each step runs one new token of every reply, and then pieces of new prompts.

    Args:
        graphs: As in `Paths`, and so is `splits`.
        most_tokens: The length past which no row may run.

    Attributes:
        last_step: For the check that a model can run like this.
    """

    def __init__(
        self,
        weights: Weights,
        pool: KeyValuePool,
        adapter: Hashable,
        graphs: bool = False,
        splits: bool = False,
        most_tokens: float = 0,
    ) -> None:
        self._weights, self._pool, self._adapter = weights, pool, adapter
        self._graphs, self._splits, self._most_tokens = graphs, splits, most_tokens
        # The graph's step whose logits were last given out, and the one that the GPU has begun since.
        self._current: Launch | None = None
        self._ahead: Launch | None = None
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
        """One step. Returns the rows that have reached their last token, and its logits. `accept` must follow."""
        ahead, self._ahead = self._ahead, None
        # The pool takes only a row's filled places along when it moves it.
        is_valid = ahead and ahead.moves == self._pool.moves and ahead.keep_only(set(self._extents.values()))
        self._current = ahead if is_valid else None
        if self._current is None:
            self._make_room()
            extents = self._extents.values()
            replying = [each for each in extents if each.key and each.filled == len(each.row.tokens) - 1]
            if self._graphs and replying and len(replying) == len(extents):
                self._current = self._launch(replying)
            if self._current is None:
                return self._step(replying) if extents else ([], torch.empty(0))
        for extent in self._current.extents:
            extent.filled += 1
        return [extent.row for extent in self._current.extents], self._current.logits

    def accept(self, tokens: Tensor) -> list[int]:
        """Fetch the tokens that were chosen from the logits. A GPU runs the next step while the host handles them."""
        current, self._current = self._current, None
        if current is None:
            return tokens.tolist()
        fetch = current.start_fetching(tokens)
        if self._may_run_ahead(current):
            self._ahead = self._launch(current.extents, tokens.clamp(min=0))
        return fetch()

    def _may_run_ahead(self, current: Launch) -> bool:
        """Some rows will turn out to have ended. Their step does no harm, unless it changes a mixer's state."""
        return (
            not (self._pool.has_states or current.edits_reasoning)
            and (not self._waiting or self._pool.is_crowded)
            and all(each.filled < min(each.size, self._most_tokens) for each in current.extents)
            and any(each.filled + 1 < each.size for each in current.extents)
        )

    def _launch(self, extents: list[Extent], tokens: Tensor | None = None) -> Launch | None:
        self._pool.graphs = self._pool.graphs or Graphs(self._weights)
        return self._pool.graphs.launch(self._pool, extents, tokens)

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
                self._waiting = {extent.row: None} | self._waiting
                pool.close(self._extents.pop(extent.row), keep=True)
        for row in list(self._waiting):
            if (size := self._size(row, USUAL_REPLY_TOKENS)) + pool.row_cost > room and not pool.is_empty:
                break
            del self._waiting[row]
            self._extents[row] = pool.open(row, self._adapter)
            sizes[self._extents[row]], room = size, room - size - pool.row_cost
        pool.resize(sizes)

    def _step(self, replying: list[Extent]) -> tuple[list[Row], Tensor]:
        begins = {extent: extent.filled for extent in replying}
        for extent in replying:
            extent.filled += 1
        borrowed = self._take_prompts(begins)
        pieces = dict(sorted(begins.items(), key=lambda piece: piece[0].filled - piece[1]))
        copies = [_copies(borrowed)] if borrowed else []
        resume = self._run_lower_blocks(pieces, copies) if self._splits else None
        ends = _ends(pieces)
        ready = [extent.row for extent in pieces if extent.filled == len(extent.row.tokens)]
        inputs = self._inputs(pieces, copies)
        inputs["logits_to_keep"] = torch.tensor([ends[row] - 1 for row in ready], dtype=torch.long)
        edits = EditPlan(
            [(extent.row, begin, extent.filled) for extent, begin in pieces.items()],
            lambda row, positions: shifted(positions, ends[row] - self._extents[row].filled),
        )
        logits, _ = self._weights.forward(inputs, edits, resume=resume)
        for extent, (donor, length) in borrowed.items():
            inherit_measures(extent.row, donor.row, length)
        return ready, logits[0]

    def _run_lower_blocks(self, pieces: Pieces, copies: list[Tensor]) -> tuple[int, Tensor] | None:
        """Blocks up to the lowest edit cannot see any edit, so one row runs them for all that have its tokens.

        Returns that block and its output for every piece, or None if no two rows have the same tokens.
        """
        by_tokens: dict[tuple[int, ...], Extent] = {}
        # The longest piece comes first, and covers the others.
        leaders = {e: by_tokens.setdefault(tuple(e.row.tokens[: e.filled]), e) for e in reversed(pieces)}
        own = {extent: begin for extent, begin in pieces.items() if leaders[extent] is extent}
        if len(own) == len(pieces):
            return None
        layers = (edit.layer for extent in pieces for edit in extent.row.edits)
        lowest, ends = min(layers, default=len(self._weights.blocks) - 1), _ends(own)
        sources, targets, outputs = [], [], []
        for extent, begin in pieces.items():
            leader, count = leaders[extent], extent.filled - begin
            outputs.append((ends[leader.row] - count, count))
            if leader is not extent:
                sources.append((leader.start + begin, count))
                targets.append((extent.start + begin, count))
        inputs = self._inputs(own, [torch.stack([places(sources), places(targets)]), *copies])
        hidden, _ = self._weights.forward(inputs, EditPlan(), last=lowest)
        return lowest, hidden.index_select(1, places(outputs).to(hidden.device))

    def _inputs(self, pieces: Pieces, copies: Sequence[Tensor]) -> dict[str, Any]:
        device = self._weights.device
        few = FEW_TOKENS.get(device.type, 1)
        parts = groupby(pieces.items(), lambda piece: piece[0].filled - piece[1] <= few)
        targets = places([(extent.start + begin, extent.filled - begin) for extent, begin in pieces.items()])
        self.last_step = PackedStep(self._pool, targets, [_reads(dict(part)) for _, part in parts], copies)
        tokens = [
            token for extent, begin in pieces.items() for token in extent.row.tokens[begin : extent.filled]
        ]
        positions = places([(begin, extent.filled - begin) for extent, begin in pieces.items()])
        return {
            "input_ids": torch.tensor([tokens], device=device),
            "position_ids": positions[None].to(device),
            STEP_KEY: self.last_step,
        }

    def _take_prompts(self, begins: Pieces) -> dict[Extent, tuple[Extent, int]]:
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


def _ends(pieces: Pieces) -> dict[Row, int]:
    """Where each row's tokens end among those of the call."""
    counts = (extent.filled - begin for extent, begin in pieces.items())
    return dict(zip((extent.row for extent in pieces), accumulate(counts), strict=True))


def _reads(pieces: Pieces) -> Reads:
    slots = [[extent.slot if begin else BLANK_SLOT, extent.slot] for extent, begin in pieces.items()]
    return Reads(
        [extent.filled - begin for extent, begin in pieces.items()],
        [extent.start for extent in pieces],
        [extent.filled for extent in pieces],
        torch.tensor(slots).T.contiguous(),
    )


def _copies(borrowed: dict[Extent, tuple[Extent, int]]) -> Tensor:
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
    return torch.stack([torch.cat(list(sources.values())), targets])
