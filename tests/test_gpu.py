"""What only a CUDA device can show."""

import pytest
import torch

from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.scheduler import Scheduler
from inspect_steering.models.base import ModelSpec
from inspect_steering.training import loop, train
from tests.models import hooked_logits, plain_model, save_tiny_model
from tests.parity import MIXED, PROMPTS, assert_parity, request_for
from tests.test_training import assert_detects, learnable

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_a_small_model_learns_to_detect_with_qlora_and_8_bit_adamw(tmp_path, recipe_file, monkeypatch):
    built, real = [], loop.build_optimizer
    monkeypatch.setattr(loop, "build_optimizer", lambda *args: built.append(real(*args)) or built[-1])
    folder, recipe = learnable(tmp_path, recipe_file)
    # bitsandbytes keeps the state of a smaller matrix than 64 by 64 in 32 bits.
    recipe = recipe.replace(
        optimizer="adamw_8bit", restraint=0, learning_rate=0.002, steps=300, lora={"rank": 64, "alpha": 64}
    )
    train("adapter", ModelSpec(name=folder, quantize="4bit"), recipe)
    assert any(state["state1"].dtype == torch.uint8 for state in built[0].state.values())
    assert_detects(f"steered/{folder}:adapter", model_args={"quantize": "4bit"})


def test_the_injection_follows_its_block_from_device_to_device(tmp_path, monkeypatch):
    from accelerate import dispatch_model

    folder = save_tiny_model(tmp_path / "base")
    places = {"model.embed_tokens": 0, "model.rotary_emb": 0, "model.norm": 0, "lm_head": 0}
    places |= {f"model.layers.{number}": ("cpu", 0)[number % 2] for number in range(4)}

    def spread(base):
        # With the CPU as its main device, accelerate runs those blocks there and does not offload them.
        return dispatch_model(
            plain_model.__wrapped__(folder).requires_grad_(False), places, main_device="cpu"
        )

    monkeypatch.setattr("inspect_steering.engine.embedded.load_model", spread)
    engine = get_engine(ModelSpec(name=folder, device="auto"))
    assert {parameter.device.type for parameter in engine.model.parameters()} == {"cpu", "cuda"}
    assert engine.paths.tree
    assert_parity(
        engine, plain_model(folder), [request_for(engine, PROMPTS[0], row, logprobs=True) for row in MIXED]
    )


def test_the_checkpoints_type_is_kept_on_a_gpu(tmp_path):
    folder = save_tiny_model(tmp_path / "base")
    plain_model.__wrapped__(folder).bfloat16().save_pretrained(folder)
    assert get_engine(ModelSpec(name=folder)).facts["dtype"] == "bfloat16"
    assert get_engine(ModelSpec(name=folder, device="cpu")).facts["dtype"] == "float32"


@pytest.mark.parametrize("family", ["llama", "mistral", "gemma3_text", "qwen3_moe", "gemma2", "qwen3_5_text"])
def test_half_precision_replies_follow_a_plain_hook_on_long_rows(family, tmp_path):
    folder = save_tiny_model(tmp_path / family, family, initializer_range=0.1)
    engine = get_engine(ModelSpec(name=folder, dtype="float16"))
    engine.chat.end_tokens = frozenset()
    requests = [
        request_for(engine, PROMPTS[1] * repeats, row, logprobs=True, max_tokens=5 + 9 * number)
        for repeats in (1, 50)
        for number, row in enumerate(MIXED)
    ]
    running, replies = Scheduler(engine, engine.pool), [Reply(request) for request in requests]
    for reply in replies:
        running.add(reply)
        running.step()
        running.step()
    while running.is_busy:
        running.step()
    for reply, request in zip(replies, requests, strict=True):
        assert reply.error is None
        logits = hooked_logits(plain_model(folder), reply.row.tokens, request.edits)[
            len(request.prompt) - 1 :
        ]
        errors = logits.log_softmax(1)[range(len(logits)), reply.tokens] - torch.tensor(
            [e.logprob for e in reply.logprobs]
        )
        # A mixture may route a token otherwise after rounding.
        assert errors.abs().median() < 0.01
        assert errors.abs().max() < (0.5 if "moe" in family else 0.05)
        assert all(
            reply.row.measured(number)[0].tolist()
            == [at for run in reply.row.positions(edit, 0, len(reply.row.tokens)) for at in run]
            for number, edit in enumerate(request.edits)
        )
    if family in ("llama", "mistral", "gemma3_text", "qwen3_5_text"):
        assert engine.pool.graphs.captured
