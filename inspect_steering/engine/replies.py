"""A reply as it grows, token by token, until it ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from inspect_steering.chat.reading import ReasoningWatch
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row, joined
from inspect_steering.engine.sampling import choose
from inspect_steering.protocol import Readings

Ending = Literal["stop", "max_tokens", "model_length", "not_finite", "cancelled", "error"]


@dataclass
class TokenLogprob:
    """A generated token's log-probability, and the likeliest tokens with theirs."""

    logprob: float
    top: list[tuple[int, float]]


class Reply:
    """What one request has generated. `row.measured` gives what its edits did.

    Attributes:
        limit: How many tokens it may have. Reasoning that has a limit of its own puts that off.
        path: The way in which its last token was computed.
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
        self.error: Exception | None = None
        self.logprobs: list[TokenLogprob] = []
        self.readings = Readings()
        self.path = ""
        self._stream = request.decoding.stream(request.prompt)
        self._draws: list[float] = []
        self.reasoning_watch: ReasoningWatch | None = None

    def draw(self) -> float | None:
        """The random number for the next token. It stays the same if a step has to be repeated."""
        if self._stream and len(self._draws) == len(self.tokens):
            self._draws.append(self._stream.random())
        return self._draws[-1] if self._stream else None


def extend(engine: Engine, replies: Sequence[Reply], logits: Tensor) -> None:
    """Give each reply the token that its row of `logits` leads to."""
    if engine.suppressed:
        logits[:, engine.suppressed] = -math.inf
    if engine.suppressed_at_first:
        for index in (index for index, reply in enumerate(replies) if not reply.tokens):
            logits[index, engine.suppressed_at_first] = -math.inf
    decodings = [reply.request.decoding for reply in replies]
    tokens = choose(logits, decodings, [reply.draw() for reply in replies])
    logprobs = [
        _logprob(logits[index], token, each.top_logprobs) if each.logprobs else None
        for index, (each, token) in enumerate(zip(decodings, tokens, strict=True))
    ]
    for reply, token, logprob in zip(replies, tokens, logprobs, strict=True):
        if token < 0 or not (reply.tokens or reply.readings.is_finite):
            reply.ended = "not_finite"
            continue
        append(engine, reply, token, logprob)


def _logprob(logits: Tensor, token: int, alternatives: int) -> TokenLogprob:
    logprobs = logits.float().log_softmax(dim=0)
    values, tokens = logprobs.topk(min(alternatives, int(logprobs.isfinite().sum())))
    return TokenLogprob(logprobs[token].item(), list(zip(tokens.tolist(), values.tolist(), strict=True)))


def append(engine: Engine, reply: Reply, token: int, logprob: TokenLogprob | None) -> None:
    """Give the reply a token, and end it if that is its last."""
    decoding = reply.request.decoding
    reply.tokens.append(token)
    if logprob:
        reply.logprobs.append(logprob)
    if decoding.reasoning_tokens and len(reply.tokens) >= reply.limit:
        reply.limit = _limit_after_reasoning(engine, reply)
    if token in engine.chat.end_tokens:
        reply.ended = "stop"
    elif len(reply.tokens) >= reply.limit:
        reply.ended = "max_tokens"
    elif len(reply.row.tokens) >= engine.context:
        reply.ended = "model_length"
    else:
        reply.row.tokens.append(token)
        if reply.request.edits_reasoning:
            _mark_reasoning(engine, reply)
    # A model with no chat template goes on to write the user's next turn.
    stops = (*decoding.stop_seqs, "\nUser:") if engine.chat.is_plain else decoding.stop_seqs
    if reply.ended or (stops and _may_have_stopped(engine, reply, stops)):
        reply.text = engine.chat.decode(reply.tokens)
        if cuts := [reply.text.index(stop) for stop in stops if stop and stop in reply.text]:
            reply.text, reply.ended = reply.text[: min(cuts)], "stop"


def _mark_reasoning(engine: Engine, reply: Reply) -> None:
    row, chat = reply.row, engine.chat
    watch = reply.reasoning_watch or ReasoningWatch(chat.layout, chat.decode, reply.request.in_reasoning)
    reply.reasoning_watch = watch
    if watch.is_reasoning(reply.tokens):
        row.reasoning = joined([*row.reasoning, range(len(row.tokens) - 1, len(row.tokens))])


def _may_have_stopped(engine: Engine, reply: Reply, stops: Sequence[str]) -> bool:
    """Looks at the last tokens alone. Each has at least one byte."""
    tail = engine.chat.decode(reply.tokens[-2 - max(len(stop.encode()) for stop in stops) :])
    return any(stop and stop in tail for stop in stops)


def _limit_after_reasoning(engine: Engine, reply: Reply) -> int:
    """The limit moves on by at most `max_tokens` at a time, so that an answer never gets past that unseen."""
    decoding, written = reply.request.decoding, len(reply.tokens)
    read = engine.chat.read(engine.chat.decode(reply.tokens), reply.request.in_reasoning)
    if read.is_unanswered:
        return min(written + decoding.max_tokens, decoding.reasoning_tokens)
    if not (read.reasoning or engine.chat.lead_tokens):
        return decoding.max_tokens
    answered = len(engine.chat.tokenizer.encode(read.answer, add_special_tokens=False))
    return min(written + decoding.max_tokens - answered, decoding.most_tokens)
