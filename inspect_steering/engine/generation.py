"""Continuing a batch of steered prompts until each one is finished."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.memory import LOGITS_COST
from inspect_steering.engine.readouts import ReadoutRows
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row
from inspect_steering.engine.sampling import choose
from inspect_steering.protocol import Readings

# Batches are sized for replies of this length, since few reach a generous `max_tokens`.
USUAL_REPLY_TOKENS = 256


@dataclass
class TokenLogprob:
    """A generated token's log-probability, and the likeliest tokens with theirs."""

    logprob: float
    top: list[tuple[int, float]]


@dataclass
class Reply:
    """What one request generated. `row.measured` has what its edits did.

    Attributes:
        limit: How many tokens it may have. Reasoning that has a limit of its own puts that off.
    """

    row: Row
    limit: int
    tokens: list[int] = field(default_factory=list)
    text: str = ""
    ended: Literal["stop", "max_tokens", "model_length", "not_finite"] | None = None
    logprobs: list[TokenLogprob] = field(default_factory=list)
    readings: Readings = field(default_factory=Readings)


def generate(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    """Replies from whichever adapter is active, in as few batches as memory allows."""
    replies = engine.in_batches(requests, _extent, lambda batch: _generate_batch(engine, batch))
    # No mask holds back a NaN, so it may be a neighbour's. Alone, only the row at fault fails again.
    return [
        generate(engine, [request])[0] if reply.ended == "not_finite" and len(requests) > 1 else reply
        for request, reply in zip(requests, replies, strict=True)
    ]


def _extent(request: Request) -> tuple[list[int], int]:
    """The prompt, and how many tokens the request may not share with others on that prompt."""
    first_edit = min((edit.start for edit in request.edits), default=len(request.prompt))
    reply = min(request.decoding.most_tokens, USUAL_REPLY_TOKENS)
    return request.prompt, len(request.prompt) - first_edit + reply + LOGITS_COST * request.logit_rows


def _generate_batch(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    replies = [
        Reply(Row(list(request.prompt), request.edits), request.decoding.max_tokens) for request in requests
    ]
    batch = ReadoutRows([reply.row for reply in replies], requests)
    run = engine.start(batch.rows, max(request.decoding.most_tokens for request in requests))
    first = run.advance(batch.wanted, batch.layers)
    for reply, readings in zip(replies, batch.readings(first), strict=True):
        reply.readings = readings
    logits = first.logits[: len(replies)]
    live = [
        (reply, request, request.decoding.stream(request.prompt))
        for reply, request in zip(replies, requests, strict=True)
    ]
    while True:
        if suppressed := engine.suppressed_tokens(is_first=not live[0][0].tokens):
            logits[:, suppressed] = -math.inf
        tokens = choose(logits, [entry[1].decoding for entry in live], [entry[2] for entry in live])
        for index, ((reply, request, _), token) in enumerate(zip(live, tokens, strict=True)):
            if request.decoding.logprobs:
                reply.logprobs.append(_logprob(logits[index], token, request.decoding.top_logprobs))
            _append(engine, reply, token, request)
        live = [entry for entry in live if entry[0].ended is None]
        if not live:
            return replies
        logits = run.advance([(reply.row, len(reply.row.tokens) - 1) for reply, _, _ in live]).logits


def _logprob(logits: Tensor, token: int, alternatives: int) -> TokenLogprob:
    logprobs = logits.float().log_softmax(dim=0)
    values, tokens = logprobs.topk(min(alternatives, int(logprobs.isfinite().sum())))
    return TokenLogprob(logprobs[token].item(), list(zip(tokens.tolist(), values.tolist(), strict=True)))


def _append(engine: Engine, reply: Reply, token: int, request: Request) -> None:
    decoding = request.decoding
    if token < 0 or not reply.readings.is_finite:
        reply.ended = "not_finite"
        return
    reply.tokens.append(token)
    if decoding.reasoning_tokens and len(reply.tokens) >= reply.limit:
        reply.limit = _limit_after_reasoning(engine, reply, request)
    if token in engine.chat.end_tokens:
        reply.ended = "stop"
    elif len(reply.tokens) >= reply.limit:
        reply.ended = "max_tokens"
    elif len(reply.row.tokens) >= engine.context:
        reply.ended = "model_length"
    else:
        reply.row.tokens.append(token)
    # A model with no chat template goes on to write the user's next turn.
    stops = (*decoding.stop_seqs, "\nUser:") if engine.chat.is_plain else decoding.stop_seqs
    if reply.ended or stops:
        reply.text = engine.chat.decode(reply.tokens)
        if cuts := [reply.text.index(stop) for stop in stops if stop and stop in reply.text]:
            reply.text, reply.ended = reply.text[: min(cuts)], "stop"


def _limit_after_reasoning(engine: Engine, reply: Reply, request: Request) -> int:
    """The limit moves on by at most `max_tokens` at a time, so that an answer never gets past that unseen."""
    decoding, written = request.decoding, len(reply.tokens)
    read = engine.chat.read(engine.chat.decode(reply.tokens), request.in_reasoning)
    if read.is_unanswered:
        return min(written + decoding.max_tokens, decoding.reasoning_tokens)
    if not (read.reasoning or engine.chat.lead_tokens):
        return written
    answered = len(engine.chat.tokenizer.encode(read.answer, add_special_tokens=False))
    return min(written + decoding.max_tokens - answered, decoding.most_tokens)
