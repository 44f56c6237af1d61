"""Decoding on a GPU as a CUDA graph, edits included: one launch a step in place of a thousand."""

import logging
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from inspect_steering.engine.attention import STEP_KEY
from inspect_steering.engine.edits import apply_edits, did_not_fire, edit_table
from inspect_steering.engine.packed_attention import PackedStep, Reads
from inspect_steering.engine.pool import Extent, KeyValuePool
from inspect_steering.engine.rows import Edit
from inspect_steering.engine.weights import Weights

logger = logging.getLogger(__name__)

# Each holds its logits in memory.
MAX_GRAPHS = 4
# Capturing a graph costs about as much as this many steps lose in one that is too large.
STAND_IN_STEPS = 24

# Each base has a thread of its own, and they share the stream.
_capturing = threading.Lock()

# A layer, and how many of a token's edits there come before this one.
Round = tuple[int, int]


class DecodeGraph:
    """One step for up to `rows` rows of up to `length` tokens. Its inputs are buffers that each step fills anew."""

    def __init__(
        self, weights: Weights, pool: KeyValuePool, rows: int, length: int, rounds: set[Round]
    ) -> None:
        self._weights, self._pool, self.rounds = weights, pool, rounds
        device, width = weights.device, weights.model.config.get_text_config().hidden_size
        # Tokens, positions, and places in the pool.
        self._inputs = torch.zeros(3, rows, dtype=torch.long, device=device)
        self._reads = Reads([1] * rows, [0] * rows, [length] * rows)
        self._reads.table = self._reads.table.to(device)
        self._no_edit = Edit(0, torch.ones(width), 0, None, strength=0, scale="raw")
        self._tables = {each: edit_table([self._no_edit] * rows, device) for each in sorted(rounds)}
        self._loaded: list[dict[Round, Edit]] = []
        self._norms: dict[Round, Tensor] = {}
        self._graph: Any = None
        self.stood_in: Counter[tuple[object, ...]] = Counter()

    def apply(self, layer: int, hidden: Tensor) -> Tensor:
        for each, table in self._tables.items():
            if each[0] == layer:
                edited, self._norms[each] = apply_edits(hidden[0], *table)
                hidden = edited[None]
        return hidden

    def record(self, last: int | None) -> None:
        for layer, _ in self.rounds - self._norms.keys():
            raise did_not_fire(layer)

    def run(self, extents: Sequence[Extent], edits: list[dict[Round, Edit]]) -> Tensor | None:
        """The rows' next logits, or None if this model cannot be captured."""
        self._load(extents, edits)
        if self._graph is None and not self._capture():
            return None
        self._graph.replay()
        measured = {each: norms[: len(extents)].tolist() for each, norms in self._norms.items()}
        for lane, (extent, own) in enumerate(zip(extents, edits, strict=True)):
            for each, edit in own.items():
                change, norm = measured[each][lane]
                extent.row.measured.setdefault(edit, {})[extent.filled] = change, norm
        return self._logits[: len(extents)]

    def _load(self, extents: Sequence[Extent], edits: list[dict[Round, Edit]]) -> None:
        spare = self._inputs.shape[1] - len(extents)
        rows = [(each.row.tokens[-1], each.filled, each.start + each.filled, each.start) for each in extents]
        given = torch.tensor(rows + [(0, 0, 0, 0)] * spare).to(self._inputs.device).T
        self._inputs.copy_(given[:3])
        self._reads.table[1, :-1], self._reads.table[2, :-1] = given[3], given[1] + 1
        if edits != self._loaded:
            self._loaded = edits
            for each, buffers in self._tables.items():
                listed = [own.get(each, self._no_edit) for own in edits] + [self._no_edit] * spare
                for buffer, values in zip(buffers, edit_table(listed, given.device), strict=True):
                    buffer.copy_(values)

    def _forward(self) -> Tensor:
        step = PackedStep(self._pool, self._inputs[2], [self._reads])
        inputs = {"input_ids": self._inputs[:1], "position_ids": self._inputs[1:2], STEP_KEY: step}
        return self._weights.forward(inputs, self)[0][0]

    def _capture(self) -> bool:
        stream, graph = _capture_stream(self._weights.device), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with _capturing, torch.cuda.stream(stream):
            # A model that branches on a tensor's value has to wait for the GPU, and a graph would fix one branch.
            waits = _waits_for_gpu(self._forward)
            stream.synchronize()
            if waits:
                logger.info("This model waits for the GPU within a step, so it decodes without a CUDA graph.")
                return False
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._logits = self._forward()
            finally:
                graph.capture_end()
        self._graph = graph
        return True


def _waits_for_gpu(run: Callable[[], object]) -> bool:
    """Torch's switch for this holds for all threads, so it may only warn."""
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


def graph_step(weights: Weights, pool: KeyValuePool, extents: Sequence[Extent]) -> Tensor | None:
    """Run each row's one new token. None, with nothing done, if the model cannot be captured."""
    adapter = weights.adapters.active
    if adapter in pool.graphs:
        return None
    edits = [_rounds(extent) for extent in extents]
    rounds = set().union(*edits)
    rows = next((size for size in (1, 16, 32) if len(extents) <= size), -(-len(extents) // 64) * 64)
    length = max(1024, 1 << max(extent.filled for extent in extents).bit_length())
    key = adapter, rows, length
    # A batch that is emptying passes through many sizes, so a larger graph stands in for a while.
    larger = [
        each
        for each, held in pool.graphs.items()
        if held and each[0] == adapter and each[1] >= rows and each[2] >= length
    ]
    if key not in larger and larger:
        stand_in = min(larger, key=lambda each: each[1:])
        pool.graphs[stand_in].stood_in[key] += 1
        key = stand_in if pool.graphs[stand_in].stood_in[key] <= STAND_IN_STEPS else key
    graph = pool.graphs.pop(key, None)
    if graph is None or not rounds <= graph.rounds:
        graph = DecodeGraph(weights, pool, *key[1:], rounds | (graph.rounds if graph else set()))
    with torch.cuda.device(weights.device):
        logits = graph.run(extents, edits)
    pool.graphs[adapter if logits is None else key] = None if logits is None else graph
    while len(pool.graphs) > MAX_GRAPHS:
        del pool.graphs[next(iter(pool.graphs))]
    return logits


def _rounds(extent: Extent) -> dict[Round, Edit]:
    rounds: dict[Round, Edit] = {}
    for edit in extent.row.edits:
        if edit.positions(extent.filled, extent.filled + 1):
            turn = 0
            while (edit.layer, turn) in rounds:
                turn += 1
            rounds[edit.layer, turn] = edit
    return rounds
