"""What one request has generated so far."""

from dataclasses import dataclass
from typing import Literal

from inspect_steering.engine.loops import LoopWatch
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row
from inspect_steering.formats.protocol import Readings
from inspect_steering.models.chat.reading import ReasoningWatch

Ending = Literal["stop", "loop", "max_tokens", "model_length", "not_finite", "cancelled", "error"]


@dataclass
class TokenLogprob:
    """A generated token's log-probability, and the likeliest tokens with theirs."""

    logprob: float
    top: list[tuple[int, float]]


class Reply:
    """What one request has generated. `row.measured` gives what its edits did.

    Attributes:
        limit: How many tokens it may have. This rises while it reasons, if reasoning has its own limit.
        ending: How it will end, once its last token has been read.
        path: The path (see `Paths`) on which its last token was computed.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.row = Row(list(request.prompt), request.edits)
        self.limit = min(
            request.decoding.max_tokens, request.decoding.reasoning_tokens or request.decoding.max_tokens
        )
        self.tokens: list[int] = []
        self.text = ""
        self.ended: Ending | None = None
        self.ending: Ending | None = None
        self.error: Exception | None = None
        self.logprobs: list[TokenLogprob] = []
        self.readings = Readings()
        self.path = ""
        self._stream = request.decoding.stream(request.prompt)
        self._draws: list[float] = []
        self.reasoning_watch: ReasoningWatch | None = None
        self.loop_watch = LoopWatch() if request.decoding.stop_loops else None

    def draw(self) -> float | None:
        """The random number for the next token. It stays the same if a step has to be repeated."""
        if self._stream and len(self._draws) == len(self.tokens):
            self._draws.append(self._stream.random())
        return self._draws[-1] if self._stream else None
