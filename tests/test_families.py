"""The table of families in docs/models.md is true."""

import re
from pathlib import Path

import pytest
from transformers import AutoConfig

from inspect_steering import Injection, SteeringError
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.memory import plan_batches
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.models.base import ModelSpec
from tests.families import FAMILIES
from tests.models import hooked_logits, plain_model, save_tiny_model
from tests.parity import MIXED, PROMPTS, assert_parity, request_for, use_path

PAGE = (Path(__file__).parents[1] / "docs/models.md").read_text()
LISTED = {
    family: status
    for families, status in re.findall(r"^\| (`.*`) \| (works|works slowly|refused) \|", PAGE, re.MULTILINE)
    for family in re.findall(r"`(\w+)`", families)
}


def test_the_table_has_every_family_that_is_tested():
    assert {family for family, status in LISTED.items() if status != "refused"} == set(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_row_of_a_mixed_batch_equals_its_own_run_under_a_plain_hook(family, tmp_path, monkeypatch):
    folder = save_tiny_model(tmp_path / family, family)
    engine = get_engine(ModelSpec(name=folder, device="cpu"))
    requests = [
        request_for(engine, text, injections, logprobs=True, max_tokens=2 + number % 4)
        for text in (PROMPTS[1] * 4, PROMPTS[2])
        for number, injections in enumerate(MIXED)
    ]
    replies = assert_parity(engine, plain_model(folder), requests)
    assert {reply.path for reply in replies} == {"packed" if LISTED[family] == "works" else "padded"}
    use_path(engine, "other", monkeypatch)
    others = assert_parity(engine, plain_model(folder), requests)
    is_plain = LISTED[family] == "works" and not engine.paths.state_bytes
    assert {reply.path for reply in others} == {"tree" if is_plain else "padded"}
    assert len({round(reply.logprobs[0].logprob, 4) for reply in replies[: len(MIXED)]}) > len(MIXED) / 2


@pytest.mark.parametrize("family", ["falcon_h1", "lfm2", "qwen3_5_text"])
def test_half_precision_does_not_hide_that_a_block_mixes_rows(family, tmp_path):
    # With weights this small, the mixing moves the logits less than rounding does.
    folder = save_tiny_model(tmp_path / family, family, initializer_range=0.01)
    assert not get_engine(ModelSpec(name=folder, dtype="bfloat16")).paths.tree


def test_half_precision_does_not_hide_that_a_mixer_forgets_its_state(tmp_path):
    paths = {
        family: get_engine(ModelSpec(name=save_tiny_model(tmp_path / family, family), dtype="bfloat16")).paths
        for family in ("mamba", "qwen3_5_text")
    }
    assert (paths["mamba"].packed, paths["qwen3_5_text"].packed) == (False, True)


def test_the_padding_that_a_longer_row_leaves_behind_changes_no_reply(tmp_path):
    folder = save_tiny_model(tmp_path / "model", "llama4_text", attn_scale=2.0)
    engine = get_engine(ModelSpec(name=folder))
    requests = [
        Request(list(range(10, 10 + length)), decoding=Decoding(max_tokens=new, logprobs=True))
        for length, new in ((3, 20), (28, 1))
    ]
    assert_parity(engine, plain_model(folder), requests)


def test_a_padded_batch_counts_its_padding():
    extents = [([], 600)] + [([], 4)] * 100
    assert [len(batch) for batch in plan_batches(extents, 512, 3000)] == [100, 1]


@pytest.mark.parametrize("layer", range(4))
def test_shared_keys_work_at_every_layer(layer, tmp_path):
    folder = save_tiny_model(tmp_path / "model", "gemma4_text")
    engine = get_engine(ModelSpec(name=folder))
    request = request_for(engine, PROMPTS[0], [Injection(noise=0, layer=layer)], logprobs=True)
    assert_parity(engine, plain_model(folder), [request])


def test_a_reply_changes_path_where_the_model_changes_its_positions(tmp_path):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 4.0}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 20} | factors
    folder = save_tiny_model(
        tmp_path / "model", "phi3", rope_parameters=rope, original_max_position_embeddings=20
    )
    engine = get_engine(ModelSpec(name=folder))
    requests = [
        Request(list(range(5, 5 + n)), decoding=Decoding(max_tokens=6, logprobs=True)) for n in (4, 18, 30)
    ]
    replies = generate(engine, requests)
    for reply in replies:
        last = hooked_logits(plain_model(folder), reply.row.tokens, ())[-1].log_softmax(0).max().item()
        assert reply.logprobs[-1].logprob == pytest.approx(last, abs=2e-3)
    assert [reply.path for reply in replies] == ["packed", "padded", "padded"]


@pytest.mark.parametrize("family", [family for family, status in LISTED.items() if status == "refused"])
def test_a_family_that_cannot_be_steered_is_refused_by_name_before_its_weights_load(family):
    AutoConfig.for_model(family).save_pretrained("model")
    with pytest.raises(SteeringError, match=f"{family}.*cannot be steered"):
        get_engine(ModelSpec(name="model"))


def test_an_awq_checkpoint_is_refused_by_name():
    AutoConfig.for_model("llama", quantization_config={"quant_method": "awq", "bits": 4}).save_pretrained(
        "model"
    )
    with pytest.raises(SteeringError, match="quantised with AWQ"):
        ModelSpec(name="model").config()


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_file_is_named(file):
    damaged = Path(save_tiny_model("model"), file)
    damaged.write_bytes(damaged.read_bytes()[:-100])
    with pytest.raises(SteeringError, match=f"{file} is damaged"):
        get_engine(ModelSpec(name="model"))
