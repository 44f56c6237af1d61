"""Continuing a batch of steered prompts until each one is finished."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.memory import LOGITS_COST
from inspect_steering.engine.probes import Findings, ProbeRows, Probes
from inspect_steering.engine.rows import Edit, Row
from inspect_steering.engine.sampling import Decoding, choose

# Batches are sized for replies of this length, since few reach a generous `max_tokens`.
USUAL_REPLY_TOKENS = 256


@dataclass(frozen=True, eq=False)
class Request:
    prompt: list[int]
    edits: tuple[Edit, ...] = ()
    decoding: Decoding = field(default_factory=Decoding)
    probes: Probes = field(default_factory=Probes)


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
    findings: Findings = field(default_factory=Findings)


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
    reply = min(request.decoding.max_tokens, USUAL_REPLY_TOKENS)
    return request.prompt, len(request.prompt) - first_edit + reply + LOGITS_COST * request.probes.sites


def _generate_batch(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    replies = [Reply(Row(list(request.prompt), request.edits)) for request in requests]
    probes = ProbeRows([reply.row for reply in replies], [request.probes for request in requests])
    run = engine.start(probes.rows, max(request.decoding.max_tokens for request in requests))
    first = run.advance(probes.sites, probes.layers)
    for reply, findings in zip(replies, probes.findings(first), strict=True):
        reply.findings = findings
    logits = first.logits[: len(replies)]
    live = [
        (reply, request.decoding, request.decoding.stream(request.prompt))
        for reply, request in zip(replies, requests, strict=True)
    ]
    while True:
        tokens = choose(logits, [entry[1] for entry in live], [entry[2] for entry in live])
        for index, ((reply, decoding, _), token) in enumerate(zip(live, tokens, strict=True)):
            if decoding.logprobs:
                reply.chances.append(_chance(logits[index], token, decoding.top_logprobs))
            _append(engine, reply, token, decoding)
        live = [entry for entry in live if entry[0].ended is None]
        if not live:
            return replies
        logits = run.advance([(reply.row, len(reply.row.tokens) - 1) for reply, _, _ in live]).logits


def _chance(logits: Tensor, token: int, alternatives: int) -> TokenChance:
    logprobs = logits.float().log_softmax(dim=0)
    values, tokens = logprobs.topk(min(alternatives, len(logprobs)))
    return TokenChance(logprobs[token].item(), list(zip(tokens.tolist(), values.tolist(), strict=True)))


def _append(engine: Engine, reply: Reply, token: int, decoding: Decoding) -> None:
    if token < 0 or not reply.findings.is_finite:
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
