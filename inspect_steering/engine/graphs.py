"""Decoding on a GPU as a CUDA graph, edits included: one launch a step in place of a thousand."""

import logging
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from inspect_steering.engine.attention import STEP_KEY
from inspect_steering.engine.edits import Round, apply_edits, did_not_fire, edit_table, rounds
from inspect_steering.engine.memory import unreserved_bytes
from inspect_steering.engine.packed_attention import PackedStep, Reads
from inspect_steering.engine.pool import Extent, KeyValuePool
from inspect_steering.engine.rows import ENDLESS, MEASURES, Edit, Row, Selection
from inspect_steering.engine.weights import Weights

logger = logging.getLogger(__name__)
# Another thread can show this warning of `_waits_for_gpu` after that has returned.
warnings.filterwarnings("ignore", "called a synchronizing CUDA operation")

# Each graph holds its logits in memory.
MAX_GRAPHS = 4
# Capturing a graph costs about as much as this many steps lose in one that is too large.
STAND_IN_STEPS = 24
# More than a capture is expected to take.
CAPTURE_BYTES = 4 * 2**30

# Each base has a thread of its own, and they share the stream.
_capturing = threading.Lock()


class _Size(NamedTuple):
    adapter: str | None
    rows: int
    length: int


class _Lane:
    """The edits on one row's next token. They are valid up to position `until`, so most steps reuse them."""

    def __init__(self, row: Row, position: int) -> None:
        own = [each for each in rounds(row) if row.positions(each[2], position, position + 1)]
        self.edits = {name: edit for name, _, edit in own}
        self.numbers = {name: number for name, number, _ in own}
        ends = (end for edit in row.edits for run in edit.tokens.runs for end in (run.start, run.stop))
        self.until = min((end for end in ends if end > position), default=ENDLESS)
        self.edits_reasoning = any(edit.tokens.reasoning for edit in row.edits)
        self._since, self._reasons = position, _reasons_at(row, position)

    def holds(self, row: Row, position: int) -> bool:
        return self._since <= position < self.until and self._reasons == _reasons_at(row, position)


def _reasons_at(row: Row, position: int) -> bool:
    return bool(row.reasoning) and position in row.reasoning[-1]


@dataclass
class Launch:
    """A step that the GPU has been given, and may still be running.

    Attributes:
        measures: [round, row, measure], and `rounds` numbers the rounds.
        moves: The pool's `moves` at the time.
    """

    extents: list[Extent]
    lanes: list[_Lane]
    logits: Tensor
    measures: Tensor
    rounds: dict[Round, int]
    moves: int

    @property
    def edits_reasoning(self) -> bool:
        """If so, the next step's edits depend on the tokens that this one leads to."""
        return any(lane.edits_reasoning for lane in self.lanes)

    def keep_only(self, live: set[Extent]) -> bool:
        """Drop the rows that have ended since it began. Returns whether any are left."""
        kept = [at for at, extent in enumerate(self.extents) if extent in live]
        if 0 < len(kept) < len(self.extents):
            index = torch.tensor(kept).to(self.logits.device, non_blocking=True)
            self.extents, self.lanes = [self.extents[at] for at in kept], [self.lanes[at] for at in kept]
            self.logits, self.measures = self.logits[index], self.measures[:, index]
        return bool(kept)

    def start_fetching(self, tokens: Tensor) -> Callable[[], list[int]]:
        """Returns a function that waits for this step alone, records its measures, and gives the tokens."""
        fetched, measures = (each.to("cpu", non_blocking=True) for each in (tokens, self.measures))
        arrived = torch.cuda.current_stream(tokens.device).record_event()

        def finish() -> list[int]:
            arrived.synchronize()
            values = measures.numpy()
            for at, (extent, lane) in enumerate(zip(self.extents, self.lanes, strict=True)):
                for name, number in lane.numbers.items():
                    extent.row.measures()[extent.filled - 1, number] = values[self.rounds[name], at]
            return fetched.tolist()

        return finish


class DecodeGraph:
    """One step for up to `rows` rows of up to `length` tokens. Its inputs are buffers that each step fills anew."""

    def __init__(self, weights: Weights, rows: int, length: int, needed: set[Round]) -> None:
        self._weights = weights
        self.rounds = {name: index for index, name in enumerate(sorted(needed))}
        device, width = weights.device, weights.model.config.get_text_config().hidden_size
        # Tokens, positions, places in the pool, and slots.
        self._inputs = torch.zeros(4, rows, dtype=torch.long, device=device)
        self._reads = Reads([1] * rows, [0] * rows, [length] * rows, self._inputs[3].expand(2, -1))
        self._reads.table = self._reads.table.to(device)
        self._no_edit = Edit(0, torch.ones(width), Selection(()), strength=0)
        # Each is [round, lane, ...].
        self._tables = [
            each.expand(len(needed), rows, *each.shape[1:]).clone()
            for each in edit_table([self._no_edit], device, directions=2)
        ]
        self._measures = torch.zeros(len(needed), rows, MEASURES, device=device)
        self._lanes: list[_Lane] = []
        self._fired: set[int] = set()
        self._graph: Any = None
        self.stood_in: Counter[_Size] = Counter()

    def apply(self, layer: int, hidden: Tensor) -> Tensor:
        self._fired.add(layer)
        for (at, _), index in self.rounds.items():
            if at == layer:
                edited, self._measures[index] = apply_edits(
                    hidden[0], *(each[index] for each in self._tables)
                )
                hidden = edited[None]
        return hidden

    def record(self, last: int | None) -> None:
        for layer in {layer for layer, _ in self.rounds} - self._fired:
            raise did_not_fire(layer)

    def launch(
        self, pool: KeyValuePool, extents: list[Extent], lanes: list[_Lane], tokens: Tensor | None
    ) -> Launch | None:
        if self._graph is None:
            # A capture begins with a real run, which must not change any row's state.
            self._load_rows([])
            if not self._capture(pool):
                return None
        self._load_rows(extents)
        if tokens is not None:
            self._inputs[0, : len(extents)] = tokens
        if lanes != self._lanes:
            self._load_edits(lanes)
        self._graph.replay()
        # The next replay overwrites these.
        logits, measures = self._logits[: len(extents)].clone(), self._measures.clone()
        return Launch(extents, lanes, logits, measures, self.rounds, pool.moves)

    def _load_rows(self, extents: Sequence[Extent]) -> None:
        given = np.zeros((5, self._inputs.shape[1]), np.int64)
        given[0, : len(extents)] = [each.row.tokens[-1] for each in extents]
        given[1, : len(extents)] = [each.filled for each in extents]
        given[3, : len(extents)] = [each.slot for each in extents]
        given[4, : len(extents)] = [each.start for each in extents]
        given[2] = given[1] + given[4]
        self._inputs.copy_(torch.from_numpy(given[:4]), non_blocking=True)
        reads = np.stack([given[4], given[1] + 1]).astype(np.int32)
        self._reads.table[1:, :-1] = torch.from_numpy(reads).to(self._inputs.device, non_blocking=True)

    def _load_edits(self, lanes: list[_Lane]) -> None:
        """Rows that stay move to their new lanes on the GPU. Only a new row's vectors cross to it."""
        before, device = {lane: at for at, lane in enumerate(self._lanes)}, self._inputs.device
        self._lanes = lanes
        sources = torch.tensor([before.get(lane, 0) for lane in lanes]).to(device, non_blocking=True)
        for table in self._tables:
            table[:, : len(lanes)] = table[:, sources]
        new = [at for at, lane in enumerate(lanes) if lane not in before]
        if listed := [lanes[at].edits.get(name, self._no_edit) for name in self.rounds for at in new]:
            for table, values in zip(self._tables, edit_table(listed, device, directions=2), strict=True):
                table[:, new] = values.unflatten(0, (len(self.rounds), len(new)))

    def _forward(self, pool: KeyValuePool) -> Tensor:
        step = PackedStep(pool, self._inputs[2], [self._reads])
        inputs = {"input_ids": self._inputs[:1], "position_ids": self._inputs[1:2], STEP_KEY: step}
        return self._weights.forward(inputs, self)[0][0]

    def _capture(self, pool: KeyValuePool) -> bool:
        stream, graph = _capture_stream(self._weights.device), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with _capturing, torch.cuda.stream(stream):
            # A model that branches on a tensor's value has to wait for the GPU, and a graph would fix one branch.
            waits = _waits_for_gpu(lambda: self._forward(pool))
            stream.synchronize()
            if waits:
                logger.info("This model waits for the GPU within a step, so it decodes without a CUDA graph.")
                return False
            # A graph needs memory of its own, and during a capture torch cannot give back what it keeps.
            if unreserved_bytes(self._weights.device) < CAPTURE_BYTES:
                torch.cuda.empty_cache()
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._logits = self._forward(pool)
            finally:
                graph.capture_end()
        self._graph = graph
        return True


def _waits_for_gpu(run: Callable[[], object]) -> bool:
    """Whether `run` synchronises with the GPU. Torch's debug mode affects all threads, so it only warns."""
    threads = []
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *_: threads.append((threading.get_ident(), str(message)))
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            run()
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return any(
        thread == threading.get_ident() and "called a synchronizing" in text for thread, text in threads
    )


@cache
def _capture_stream(device: torch.device) -> Any:
    """One for all graphs, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)


class Graphs:
    """The graphs that have been captured on one pool's tensors."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        # The least recently used comes first.
        self.captured: dict[_Size, DecodeGraph] = {}
        self._uncapturable: set[str | None] = set()
        self._lanes: dict[Extent, _Lane] = {}

    def launch(self, pool: KeyValuePool, extents: list[Extent], tokens: Tensor | None) -> Launch | None:
        """Start on each row's last token, or on `tokens` after it. None if the model cannot be captured."""
        adapter = self._weights.adapters.active
        if adapter in self._uncapturable:
            return None
        self._lanes = {extent: self._lane(extent) for extent in extents}
        lanes = list(self._lanes.values())
        needed: set[Round] = set().union(*(lane.edits for lane in lanes))
        size = self._size(adapter, len(extents), max(extent.filled for extent in extents))
        graph = self.captured.pop(size, None)
        if graph is None or not needed <= graph.rounds.keys():
            graph = DecodeGraph(
                self._weights, size.rows, size.length, needed.union(graph.rounds if graph else ())
            )
        with torch.cuda.device(self._weights.device):
            launch = graph.launch(pool, extents, lanes, tokens)
        if launch is None:
            self._uncapturable.add(adapter)
            return None
        self.captured[size] = graph
        if len(self.captured) > MAX_GRAPHS:
            del self.captured[next(iter(self.captured))]
        return launch

    def _lane(self, extent: Extent) -> _Lane:
        lane = self._lanes.get(extent)
        return lane if lane and lane.holds(extent.row, extent.filled) else _Lane(extent.row, extent.filled)

    def _size(self, adapter: str | None, count: int, longest: int) -> _Size:
        rows = next((size for size in (1, 16, 32) if count <= size), -(-count // 64) * 64)
        size = _Size(adapter, rows, max(1024, 1 << longest.bit_length()))
        larger = [
            each
            for each in self.captured
            if each.adapter == adapter and each.rows >= rows and each.length >= size.length
        ]
        if size in larger or not larger:
            return size
        # A batch that is emptying passes through many sizes, so a larger graph stands in for a while.
        stand_in = min(larger, key=lambda each: each[1:])
        self.captured[stand_in].stood_in[size] += 1
        return stand_in if self.captured[stand_in].stood_in[size] <= STAND_IN_STEPS else size
