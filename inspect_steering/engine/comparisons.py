"""Reading a whole reply again under other conditions: with no injection, or with no adapter."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.memory import LOGITS_COST
from inspect_steering.engine.readouts import divergence
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row
from inspect_steering.engine.sampling import Decoding

# A request, and the tokens of a reply to it.
Exchange = tuple[Request, list[int]]


def fluency(engine: Engine, exchanges: Sequence[Exchange]) -> list[float]:
    """Each reply's mean log-probability under the same model with no injection."""

    def run(batch: list[Exchange]) -> list[float]:
        clean = [(replace(request, edits=()), reply) for request, reply in batch]
        return [
            logprobs[torch.arange(len(reply)), reply].mean().item()
            for logprobs, (_, reply) in zip(_logprobs(engine, clean), batch, strict=True)
        ]

    return engine.in_batches(exchanges, _extent, run)


def drift(engine: Engine, requests: Sequence[Request]) -> list[tuple[float, float]]:
    """Along the base's greedy reply: the mean KL(base || adapter), and the share of equal next tokens."""
    greedy = [Request(r.prompt, r.edits, Decoding(max_tokens=r.decoding.max_tokens)) for r in requests]
    with engine.adapters.using(None):
        replies = generate(engine, greedy)

    def run(batch: list[Exchange]) -> list[tuple[float, float]]:
        with engine.adapters.using(None):
            base = _logprobs(engine, batch)
        return [
            (
                divergence(theirs, ours).mean().item(),
                (theirs.argmax(1) == ours.argmax(1)).float().mean().item(),
            )
            for theirs, ours in zip(base, _logprobs(engine, batch), strict=True)
        ]

    return engine.in_batches(
        [(r, reply.tokens) for r, reply in zip(greedy, replies, strict=True)], _extent, run
    )


def _extent(exchange: Exchange) -> tuple[list[int], int]:
    request, reply = exchange
    return request.prompt, 2 * LOGITS_COST * len(reply)


def _logprobs(engine: Engine, exchanges: Sequence[Exchange]) -> Sequence[Tensor]:
    rows = [Row(request.prompt + reply[:-1], request.edits) for request, reply in exchanges]
    wanted = [
        (row, position)
        for row, (request, _) in zip(rows, exchanges, strict=True)
        for position in range(len(request.prompt) - 1, len(row.tokens))
    ]
    logprobs = engine.start(rows).advance(wanted).logits.float().log_softmax(dim=1)
    return logprobs.split([len(reply) for _, reply in exchanges])
