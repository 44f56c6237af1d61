"""Putting replies into batches, and giving the batches turns on the model."""

import gc
import logging
import math
import time
from collections.abc import Collection, Iterable
from itertools import islice

import torch

from inspect_steering.engine.batches import Batch, BatchKind, Cohort, Continuous
from inspect_steering.engine.decoding import extend
from inspect_steering.engine.engine import AdapterFiles
from inspect_steering.engine.local_model import LocalModel
from inspect_steering.engine.memory import (
    LOGITS_COST,
    RowLimit,
    does_not_fit,
    is_out_of_memory,
    plan_batches,
    token_budget,
)
from inspect_steering.engine.packed import USUAL_REPLY_TOKENS
from inspect_steering.engine.pool import KeyValuePool
from inspect_steering.engine.replies import Reply

logger = logging.getLogger(__name__)

# The tree is the faster path for short trials where there is no packed one. It copies keys, so not for long ones.
TREE_REPLY_TOKENS, TREE_ROW_TOKENS = 64, 256
# Switching adapters walks the whole model, so one keeps its turn for this long.
ADAPTER_TURN_SECONDS = 0.5


class Scheduler:
    """Generates replies. `step` changes the active adapter, so call it within `engine.adapters.using`."""

    def __init__(self, engine: LocalModel, pool: KeyValuePool) -> None:
        self._engine, self._pool = engine, pool
        self._default_adapter = engine.adapters.active
        self._waiting: dict[BatchKind, dict[Reply, None]] = {}
        self._batches: list[Batch] = []
        self._ended: list[Reply] = []
        self._last: Batch | None = None
        self._limit, self._budget = RowLimit(engine.batch_size), 0

    @property
    def is_running(self) -> bool:
        return bool(self._batches)

    @property
    def is_busy(self) -> bool:
        return bool(self._batches or self._waiting or self._ended)

    def add(self, reply: Reply, adapter: AdapterFiles | None = None) -> None:
        self._engine.require_fits(len(reply.row.tokens))
        self._queue([reply], adapter, None)

    def cancel(self, reply: Reply) -> None:
        reply.ended = "cancelled"
        for replies in self._waiting.values():
            replies.pop(reply, None)
        for batch in self._batches:
            if reply.row in batch.replies:
                batch.remove(reply)
        self._tidy()

    @torch.no_grad()
    def step(self) -> list[Reply]:
        """One step of one batch. Returns the replies that have ended."""
        for kind in list(self._waiting):
            self._join(kind) if kind.path == "packed" else self._start(kind)
        self._tidy()
        if self._batches:
            batch, started = self._next_batch(), time.perf_counter()
            failure = self._advance(batch)
            batch.seconds += time.perf_counter() - started
            if batch.is_stalled:
                batch.seconds = max(each.seconds for each in self._batches) + 2 * ADAPTER_TURN_SECONDS
            if failure:
                self._recover(batch, failure)
            self._tidy()
        ended, self._ended = self._ended, []
        self._limit.count_ended(len(ended))
        return ended

    def _path(self, reply: Reply) -> tuple[str, int | None]:
        """The path for a reply, and the length that all rows in its batch need if there is no padding."""
        paths, request, length = self._engine.paths, reply.request, len(reply.row.tokens)
        is_short = reply.limit <= TREE_REPLY_TOKENS and len(request.prompt) + reply.limit <= TREE_ROW_TOKENS
        suits_tree = (request.needs_more_rows and not reply.tokens) or (is_short and not paths.packed)
        path = paths.choose(["tree", "padded"] if suits_tree else ["packed", "padded", "tree"], length)
        return path, length if path == "even" else None

    def _queue(self, replies: Iterable[Reply], adapter: AdapterFiles | None, group: object) -> None:
        for reply in replies:
            self._waiting.setdefault(BatchKind(adapter, *self._path(reply), group), {})[reply] = None

    def _tidy(self) -> None:
        self._batches = [batch for batch in self._batches if batch.replies]
        self._waiting = {kind: replies for kind, replies in self._waiting.items() if replies}
        if not (self._batches or self._waiting):
            self._limit, self._last = RowLimit(self._engine.batch_size), None

    def _open(self, batch: Batch) -> None:
        batch.seconds = min((each.seconds for each in self._batches), default=0.0)
        self._batches.insert(0, batch)

    def _free_rows(self) -> int:
        return max(0, self._limit.rows - sum(len(batch.replies) for batch in self._batches))

    def _join(self, kind: BatchKind) -> None:
        batch = next((each for each in self._batches if each.kind == kind), None)
        if not isinstance(batch, Continuous):
            self._open(batch := Continuous(self._engine, kind, self._pool))
        for reply in list(islice(self._waiting[kind], self._free_rows())):
            del self._waiting[kind][reply]
            batch.add(reply)

    def _start(self, kind: BatchKind) -> None:
        """Start a cohort, if memory allows. Trees go one at a time, since a large one shares more."""
        cohorts = [batch for batch in self._batches if isinstance(batch, Cohort) and batch.replies]
        if not self._free_rows() or (
            kind.path == "tree" and any(each.kind.path == "tree" for each in cohorts)
        ):
            return
        if not cohorts:
            self._budget = token_budget(self._engine.model)
        room = self._budget - sum(
            _padded_cost(each.replies.values()) for each in cohorts if each.kind.path != "tree"
        )
        waiting = list(self._waiting[kind])
        if cohorts and room < min(self._budget / 4, sum(map(_cost, waiting))):
            return
        extents = [_tree_extent(reply) if kind.path == "tree" else ([], _cost(reply)) for reply in waiting]
        replies = [waiting[index] for index in next(plan_batches(extents, self._free_rows(), room))]
        for reply in replies:
            del self._waiting[kind][reply]
        # A model's own cache takes no new rows. So a cohort that is no larger is read again, as part of this one.
        for other in cohorts:
            joined = [*replies, *other.replies.values()]
            if (
                other.kind == kind
                and kind.path == "padded"
                and _tokens(other.replies.values()) <= _tokens(replies)
                and _padded_cost(joined) <= room + _padded_cost(other.replies.values())
            ):
                replies, other.replies = joined, {}
        self._open(Cohort(self._engine, kind, replies))

    def _next_batch(self) -> Batch:
        def claim(batch: Batch) -> float:
            stays = self._last is not None and batch.kind.adapter == self._last.kind.adapter
            return batch.seconds - ADAPTER_TURN_SECONDS * stays

        self._last = min(self._batches, key=claim)
        return self._last

    def _advance(self, batch: Batch) -> Exception | None:
        adapters, kind = self._engine.adapters, batch.kind
        is_shared = isinstance(batch, Cohort) and (len(batch.replies) > 1 or kind.group is None)
        try:
            adapters.switch_to(adapters.load(*kind.adapter) if kind.adapter else self._default_adapter)
            # Quicker than `no_grad`. An adapter is loaded outside it, since its weights may be trained later.
            with torch.inference_mode():
                replies, logits = batch.step()
                if replies:
                    extend(self._engine, replies, logits, batch.accept)
        except Exception as error:
            # Its traceback holds the batch's tensors.
            return MemoryError() if is_out_of_memory(error) else error
        is_outgrown = batch.is_outgrown
        may_move = kind.path != "packed" or self._engine.paths.longest_usual < math.inf
        for reply in replies:
            if reply.ended == "not_finite" and is_shared:
                # A NaN passes through attention masks, so it may be another row's. Retry this row alone.
                batch.remove(reply)
                reply.ended = None
                self._queue([reply], kind.adapter, object())
            elif reply.ended:
                batch.remove(reply)
                self._ended.append(reply)
            elif is_outgrown or (may_move and self._path(reply)[0] != kind.path):
                batch.remove(reply)
                self._queue([reply], kind.adapter, kind.group)
        return None

    def _recover(self, batch: Batch, error: Exception) -> None:
        """Out of memory, run fewer rows at once. Otherwise halve the batch, until the reply at fault is alone."""
        replies, adapter = list(batch.replies.values()), batch.kind.adapter
        running = sum(len(each.replies) for each in self._batches)
        is_memory = isinstance(error, MemoryError)
        logger.info("A batch of %d replies failed, and is run again: %.200r", len(replies), error)
        batch.replies = {}
        if is_memory or isinstance(batch, Continuous):
            # The step may have left the pool half written.
            for other in self._batches:
                self._queue(other.replies.values(), other.kind.adapter, other.kind.group)
            self._batches = []
            self._pool.clear()
            # What is left must be free before the pool measures its room.
            gc.collect()
        self._last = None
        self._ended += [reply for reply in replies if reply.ended]
        replies = [reply for reply in replies if not reply.ended]
        if is_memory and running > 1:
            self._limit.halve(running)
            self._queue(replies, adapter, batch.kind.group)
        elif len(replies) > 1 or (batch.kind.group is None and not is_memory):
            for half in (replies[: len(replies) // 2], replies[len(replies) // 2 :]):
                self._queue(half, adapter, object())
        else:
            for reply in replies:
                reply.ended, reply.error = "error", does_not_fit() if is_memory else error
            self._ended += replies


def _tokens(replies: Iterable[Reply]) -> int:
    return sum(len(reply.row.tokens) for reply in replies)


def _cost(reply: Reply) -> int:
    """The memory that a reply needs, counted in cached tokens."""
    request = reply.request
    rows = 1 if reply.tokens else request.logit_rows
    return (len(reply.row.tokens) + LOGITS_COST) * rows + min(reply.limit, USUAL_REPLY_TOKENS)


def _padded_cost(replies: Collection[Reply]) -> int:
    return len(replies) * max(map(_cost, replies), default=0)


def _tree_extent(reply: Reply) -> tuple[list[int], int]:
    """The prompt, and how many tokens the reply may not share with others on that prompt."""
    request, tokens = reply.request, reply.row.tokens
    runs = (run for edit in request.edits for run in reply.row.positions(edit, 0, len(tokens)))
    first_edit = min((run.start for run in runs), default=len(tokens))
    own = min(reply.limit, TREE_REPLY_TOKENS)
    return tokens, len(tokens) - first_edit + own + LOGITS_COST * request.logit_rows
