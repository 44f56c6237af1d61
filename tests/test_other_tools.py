"""Vectors made by repeng and steering-vectors steer our engine as they steer the model in those tools."""

import numpy as np
import pytest
import torch

from inspect_steering import Injection, SteeringError
from inspect_steering.engine.rows import Row
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.vectors.steering import steering_for
from tests.models import plain_model, tiny_tokenizer

PAIRS = [("I am glad", "I am sad"), ("A good day", "A bad day"), ("Yes, please", "No, thanks")]


@pytest.fixture
def model(tiny):
    # A copy of its own, since repeng wraps the blocks in place.
    return plain_model.__wrapped__(tiny)


@pytest.fixture
def tokenizer():
    tokenizer = tiny_tokenizer()
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


@torch.no_grad()
def steers_as(steered, engine, **fields):
    tokens = engine.chat.ask("How was your day?")
    injection = Injection(position="all", scale="raw", strength=3, **fields)
    row = Row(tokens, steering_for(engine).edits(injection, Prompt(tokens)))
    ours = engine.start([row]).advance([(row, at) for at in range(len(tokens))]).logits.cpu()
    return torch.allclose(ours, steered(torch.tensor([tokens])).logits[0], atol=1e-3)


def test_a_repeng_file_steers_the_blocks_that_repeng_steers(engine, model, tokenizer, monkeypatch):
    # repeng's annotations use a name that NumPy 2 dropped.
    monkeypatch.setattr(np, "float_", np.float64, raising=False)
    repeng = pytest.importorskip("repeng")
    vector = repeng.ControlVector.train(model, tokenizer, [repeng.DatasetEntry(*pair) for pair in PAIRS])
    vector.export_gguf("mood.gguf")
    controlled = repeng.ControlModel(model, [1, 2])
    controlled.set_control(vector, 3)
    assert steers_as(controlled, engine, vectors="mood.gguf", layer=(1, 2))
    assert not steers_as(controlled, engine, vectors="mood.gguf", layer=(2, 3))


def test_a_steering_vectors_file_steers_the_blocks_that_it_was_made_for(engine, model, tokenizer):
    steering_vectors = pytest.importorskip("steering_vectors")
    vector = steering_vectors.train_steering_vector(model, tokenizer, PAIRS, layers=[0, -2])
    torch.save(vector, "whole.pt")
    torch.save(vector.layer_activations, "fields.pt")
    with vector.apply(model, multiplier=3):
        assert steers_as(model, engine, vectors="whole.pt")
        assert steers_as(model, engine, vectors="fields.pt")
        assert not steers_as(model, engine, vectors="whole.pt", layer=2)


def test_a_vector_for_another_site_than_a_blocks_output_is_refused(model, tokenizer):
    steering_vectors = pytest.importorskip("steering_vectors")
    torch.save(steering_vectors.train_steering_vector(model, tokenizer, PAIRS, layer_type="mlp"), "mlp.pt")
    with pytest.raises(SteeringError, match="layer_type 'mlp'"):
        read_vectors("mlp.pt")


@pytest.mark.parametrize("content", [b"", b"GGUF", b"no vectors in here"])
def test_a_damaged_gguf_file_is_refused(content, tmp_path):
    (tmp_path / "v.gguf").write_bytes(content)
    with pytest.raises(SteeringError, match="damaged"):
        read_vectors("v.gguf")
