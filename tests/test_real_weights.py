"""Parity with a plain hook on real checkpoints: one with no chat template, and one of 1.7B parameters."""

import pytest

from inspect_steering import Injection
from inspect_steering.base import ModelSpec
from inspect_steering.engine.engine import get_engine, release_engines
from tests.models import plain_model
from tests.test_engine import assert_parity, request_for

pytestmark = pytest.mark.weights

ROWS = [
    (),
    (Injection(concept="ocean", strength=2),),
    (Injection(concept="fire", method="concept_token", position="persistent", layer=(5, 8), strength=0.5),),
]


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-1.7B-Instruct"])
def test_real_weights_reply_as_under_a_plain_hook(name, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    engine = get_engine(ModelSpec(name=name, dtype="float32"))
    requests = [request_for(engine, "Name a thing.", row, logprobs=True, max_tokens=4) for row in ROWS]
    replies = assert_parity(engine, plain_model.__wrapped__(name), requests)
    assert engine.paths.tree
    assert len({round(reply.logprobs[0].logprob, 3) for reply in replies}) == len(ROWS)
    release_engines()
