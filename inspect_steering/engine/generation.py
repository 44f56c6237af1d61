"""Continuing a batch of steered prompts until each one is finished."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import Edit, Row
from inspect_steering.engine.sampling import Decoding, choose


@dataclass(frozen=True, eq=False)
class Request:
    prompt: list[int]
    edits: tuple[Edit, ...] = ()
    decoding: Decoding = field(default_factory=Decoding)


@dataclass
class TokenChance:
    """A generated token's log-probability, and the likeliest tokens with theirs."""

    logprob: float
    top: list[tuple[int, float]]


@dataclass
class Reply:
    """What one request generated. `row.measured` has what its edits did."""

    row: Row
    tokens: list[int] = field(default_factory=list)
    text: str = ""
    ended: Literal["stop", "max_tokens", "model_length", "not_finite"] | None = None
    chances: list[TokenChance] = field(default_factory=list)


def generate(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    """Replies from whichever adapter is active, in as few batches as memory allows."""
    return engine.in_batches(requests, extent, lambda batch: generate_batch(engine, batch))


def extent(request: Request) -> tuple[list[int], int]:
    """The prompt, and the most tokens that the request may not share with others on that prompt."""
    first_edit = min((edit.start for edit in request.edits), default=len(request.prompt))
    return request.prompt, len(request.prompt) - first_edit + request.decoding.max_tokens


def generate_batch(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    replies = [Reply(Row(list(request.prompt), request.edits)) for request in requests]
    run = engine.start([reply.row for reply in replies], max(r.decoding.max_tokens for r in requests))
    live = [
        (reply, request.decoding, request.decoding.stream(request.prompt))
        for reply, request in zip(replies, requests, strict=True)
    ]
    while live:
        logits = run.advance([(reply.row, len(reply.row.tokens) - 1) for reply, _, _ in live]).logits
        tokens = choose(logits, [entry[1] for entry in live], [entry[2] for entry in live])
        for index, ((reply, decoding, _), token) in enumerate(zip(live, tokens, strict=True)):
            if decoding.logprobs:
                reply.chances.append(_chance(logits[index], token, decoding.top_logprobs))
            _append(engine, reply, token, decoding)
        live = [entry for entry in live if entry[0].ended is None]
    return replies


def _chance(logits: Tensor, token: int, alternatives: int) -> TokenChance:
    logprobs = logits.float().log_softmax(dim=0)
    values, tokens = logprobs.topk(min(alternatives, len(logprobs)))
    return TokenChance(logprobs[token].item(), list(zip(tokens.tolist(), values.tolist(), strict=True)))


def _append(engine: Engine, reply: Reply, token: int, decoding: Decoding) -> None:
    if token < 0:
        reply.ended = "not_finite"
        return
    reply.tokens.append(token)
    if token in engine.chat.end_tokens:
        reply.ended = "stop"
    elif len(reply.tokens) >= decoding.max_tokens:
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
