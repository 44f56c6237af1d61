"""Requests for the engine, and the check that its replies are a plain hook's."""

from dataclasses import replace

import pytest

from inspect_steering import Injection
from inspect_steering.engine.generation import generate
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.formats.protocol import Readouts
from inspect_steering.models.chat.template import user_turn
from inspect_steering.vectors.steering import steering_for
from tests.families import BLOCKS
from tests.models import hooked_logits, hooked_reply

PROMPTS = ["Do you detect an injected thought?", "Do you detect anything at all, my friend?", "Hi"]
MIXED = [
    (),
    (Injection(concept="fire"),),
    (Injection(concept="wolf", position="prompt", strength=0.5, layer=1),),
    (Injection(concept="gold", position="persistent", layer=(1, 2), method="concept_token"),),
    (Injection(noise=3, position=2, layer=0, scale="absolute", strength=30),),
    (Injection(concept="ocean", position=-2, layer=1, scale="raw", strength=4),),
    (Injection(concept="king", layer=BLOCKS - 1, strength=2),),
    (Injection(noise=4, op="cap", level=(-2, 1), layer=(0, 2), position=("user", "assistant")),),
    (Injection(noise=1, op="project_out", layer="all", position="all"), Injection(concept="war", layer=2)),
]


def use_path(engine, path, monkeypatch):
    """Short replies take the tree where there is no packed path, as on a GPU in fp32."""
    monkeypatch.setattr(engine, "paths", replace(engine.paths, packed=path == "packed", graphs=False))


def request_for(engine, text, injections=(), readouts=None, **decoding):
    prompt = engine.chat.prompt(user_turn(text) if isinstance(text, str) else text)
    edits = steering_for(engine).all_edits(injections, prompt)
    readouts = readouts or Readouts()
    tokens = tuple(tuple(engine.chat.reply(text)) for text in readouts.continuations)
    return Request(prompt.tokens, edits, Decoding(**{"max_tokens": 6} | decoding), readouts, tokens)


def assert_parity(engine, model, requests):
    replies = generate(engine, requests)
    for request, reply in zip(requests, replies, strict=True):
        length = request.decoding.max_tokens
        assert reply.tokens == hooked_reply(
            model, request.prompt, request.edits, length, engine.chat.end_tokens
        )
        expected = hooked_logits(model, request.prompt + reply.tokens[:-1], request.edits).log_softmax(dim=1)
        chances = expected[len(request.prompt) - 1 :].max(dim=1).values.tolist()
        assert [each.logprob for each in reply.logprobs] == pytest.approx(chances, abs=2e-3)
    return replies
