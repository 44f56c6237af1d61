"""Reading a whole reply again under other conditions: with no injection, or with no adapter."""

from collections.abc import Sequence

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.memory import LOGITS_COST
from inspect_steering.engine.readouts import divergence
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row
from inspect_steering.engine.sampling import Decoding


def fluency(engine: Engine, replies: Sequence[Reply]) -> list[float]:
    """Each reply's mean log-probability under the same model with no injection."""

    def run(batch: list[Reply]) -> list[float]:
        return [
            logprobs[torch.arange(len(reply.tokens)), reply.tokens].mean().item()
            for logprobs, reply in zip(_logprobs(engine, batch, edited=False), batch, strict=True)
        ]

    return engine.in_batches(replies, _extent, run)


def drift(engine: Engine, requests: Sequence[Request]) -> list[tuple[float, float]]:
    """Along the base's greedy reply: the mean KL(base || adapter), and the share of equal next tokens."""
    greedy = [
        Request(r.prompt, r.edits, Decoding(max_tokens=r.decoding.max_tokens), in_reasoning=r.in_reasoning)
        for r in requests
    ]
    with engine.adapters.using(None):
        replies = generate(engine, greedy)

    def run(batch: list[Reply]) -> list[tuple[float, float]]:
        with engine.adapters.using(None):
            base = _logprobs(engine, batch)
        return [
            (
                divergence(theirs, ours).mean().item(),
                (theirs.argmax(1) == ours.argmax(1)).float().mean().item(),
            )
            for theirs, ours in zip(base, _logprobs(engine, batch), strict=True)
        ]

    return engine.in_batches(replies, _extent, run)


def _extent(reply: Reply) -> tuple[list[int], int]:
    return reply.request.prompt, 2 * LOGITS_COST * len(reply.tokens)


def _logprobs(engine: Engine, replies: Sequence[Reply], edited: bool = True) -> Sequence[Tensor]:
    rows, wanted = [], []
    for reply in replies:
        prompt = reply.request.prompt
        row = Row(prompt + reply.tokens[:-1], reply.row.edits if edited else (), reply.row.reasoning)
        rows.append(row)
        wanted += [(row, position) for position in range(len(prompt) - 1, len(row.tokens))]
    logprobs = engine.read(rows, wanted).logits.float().log_softmax(dim=1)
    return logprobs.split([len(reply.tokens) for reply in replies])
