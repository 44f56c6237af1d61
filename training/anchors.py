"""Ordinary requests with the base's own answers, to which an adapter is held while it learns."""

from collections.abc import Sequence

import torch

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import not_finite
from inspect_steering.injection import Injection
from inspect_steering.training.examples import Distributions, Example
from inspect_steering.vectors.steering import Steering

LISTED_TOKENS = 32


def anchors(
    engine: Engine,
    steering: Steering,
    asked: Sequence[tuple[str, tuple[Injection, ...]]],
    length: int,
    seed: int,
) -> list[Example]:
    """Examples whose targets are the base's distributions along a sampled reply of up to `length` tokens."""
    decoding = Decoding(
        max_tokens=length,
        temperature=0.5,
        top_k=LISTED_TOKENS,
        seed=seed,
        logprobs=True,
        top_logprobs=LISTED_TOKENS,
    )
    requests = []
    for text, injections in asked:
        prompt = engine.chat.ask(text)
        requests.append(Request(prompt, steering.all_edits(injections, len(prompt)), decoding))
    with engine.adapters.using(None):
        replies = generate(engine, requests)
    examples = []
    for (_, injections), request, reply in zip(asked, requests, replies, strict=True):
        if reply.ended == "not_finite":
            raise not_finite(engine.model.dtype)
        tops = torch.tensor([each.top for each in reply.logprobs], dtype=torch.float64)
        base = Distributions(tops[..., 0].long(), tops[..., 1].exp().float())
        examples.append(Example(request.prompt, injections, reply.tokens, [1.0] * len(reply.tokens), base))
    return examples
