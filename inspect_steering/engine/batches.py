"""Batches of replies that are decoded together."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from torch import Tensor

from inspect_steering.engine.engine import AdapterFiles
from inspect_steering.engine.local_model import LocalModel
from inspect_steering.engine.packed import PackedBatch
from inspect_steering.engine.passes import Output, PaddedPass, Pass
from inspect_steering.engine.pool import KeyValuePool
from inspect_steering.engine.readouts import ReadoutRows
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row


class BatchKind(NamedTuple):
    """What replies must have in common to share a batch.

    Attributes:
        length: Set where rows must not be padded.
        group: Set for the halves of a batch that failed.
    """

    adapter: AdapterFiles | None
    path: str
    length: int | None = None
    group: Hashable = None


class Batch(ABC):
    """Replies that are decoded together. The scheduler shares out turns by `seconds`, the time it has run."""

    def __init__(self, kind: BatchKind) -> None:
        self.kind = kind
        self.replies: dict[Row, Reply] = {}
        self.seconds = 0.0

    @abstractmethod
    def step(self) -> tuple[list[Reply], Tensor]:
        """Run one step. Returns the replies that are ready for their next token, and its logits."""

    def accept(self, tokens: Tensor) -> list[int]:
        """Fetch the tokens that were chosen from the last step's logits."""
        return tokens.tolist()

    @property
    def is_stalled(self) -> bool:
        """Whether all its replies are waiting for memory that another batch holds."""
        return False

    @property
    def is_outgrown(self) -> bool:
        """Whether its replies must move to a new batch."""
        return False

    def remove(self, reply: Reply) -> None:
        del self.replies[reply.row]


class Cohort(Batch):
    """Replies that start together, on one of the engine's passes."""

    def __init__(self, engine: LocalModel, kind: BatchKind, replies: Sequence[Reply]) -> None:
        super().__init__(kind)
        self._engine = engine
        self.replies = {reply.row: reply for reply in replies}
        self._pass: Pass | None = None

    @property
    def is_outgrown(self) -> bool:
        """Whether the padded width has reached the model's limit. It stays when the longest row leaves."""
        limit = _longest(self._engine)
        return isinstance(self._pass, PaddedPass) and self.kind.path == "padded" and self._pass.width >= limit

    def step(self) -> tuple[list[Reply], Tensor]:
        replies = list(self.replies.values())
        # Readouts' rows may have forced the plain path, which the replies alone do not need.
        if self._pass and (self._pass.path != "plain" or self.kind.path == "plain"):
            return replies, self._pass.advance([(row, len(row.tokens) - 1) for row in self.replies]).logits
        # A reply that comes from another batch has had its readouts.
        requests = [Request(reply.row.tokens) if reply.tokens else reply.request for reply in replies]
        rows = ReadoutRows(list(self.replies), requests)
        self._pass = self._engine.start(rows.rows, continues=True, as_tree=self.kind.path == "tree")
        first = self._pass.advance(rows.wanted, rows.layers)
        for reply, readings in zip(replies, rows.readings(first), strict=True):
            reply.readings, reply.path = reply.readings if reply.tokens else readings, self._pass.path
        return replies, first.logits[: len(replies)]


class Continuous(Batch):
    """Replies that come and go, on the packed path."""

    def __init__(self, engine: LocalModel, kind: BatchKind, pool: KeyValuePool) -> None:
        super().__init__(kind)
        paths, longest = engine.paths, _longest(engine)
        self._rows = PackedBatch(engine.weights, pool, kind.adapter, paths.graphs, paths.splits, longest)

    def accept(self, tokens: Tensor) -> list[int]:
        return self._rows.accept(tokens)

    @property
    def is_stalled(self) -> bool:
        return self._rows.is_stalled

    def add(self, reply: Reply) -> None:
        self.replies[reply.row], reply.path = reply, "packed"
        self._rows.add(reply.row, len(reply.request.prompt) + reply.limit)

    def step(self) -> tuple[list[Reply], Tensor]:
        rows, logits = self._rows.advance()
        replies = [self.replies[row] for row in rows]
        if first := [at for at, each in enumerate(replies) if each.request.has_readouts and not each.tokens]:
            asked = ReadoutRows([rows[at] for at in first], [replies[at].request for at in first])
            for at, readings in zip(first, asked.readings(Output(logits[first])), strict=True):
                replies[at].readings = readings
        return replies, logits

    def remove(self, reply: Reply) -> None:
        super().remove(reply)
        self._rows.remove(reply.row, keep=reply.ended != "not_finite")


def _longest(engine: LocalModel) -> float:
    return min(engine.paths.longest_usual, engine.context)
