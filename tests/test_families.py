"""The table of families in docs/models.md is true."""

import re
from pathlib import Path

import pytest
from transformers import AutoConfig

from inspect_steering import SteeringError
from inspect_steering.base import ModelSpec
from inspect_steering.engine.engine import get_engine
from tests.families import FAMILIES
from tests.models import plain_model, save_tiny_model
from tests.parity import MIXED, PROMPTS, assert_parity, request_for

PAGE = (Path(__file__).parents[1] / "docs/models.md").read_text()
LISTED = {
    family: status
    for families, status in re.findall(r"^\| (`.*`) \| (works|works slowly|refused) \|", PAGE, re.MULTILINE)
    for family in re.findall(r"`(\w+)`", families)
}


def test_the_table_has_every_family_that_is_tested():
    assert {family for family, status in LISTED.items() if status != "refused"} == set(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_row_of_a_mixed_batch_equals_its_own_run_under_a_plain_hook(family, tmp_path):
    folder = save_tiny_model(tmp_path / family, family)
    engine = get_engine(ModelSpec(name=folder))
    assert (engine.facts["path"] == "tree") == (LISTED[family] == "works")
    requests = [
        request_for(engine, text, injections, logprobs=True, max_tokens=2 + number % 3)
        for text in (PROMPTS[1] * 4, PROMPTS[2])
        for number, injections in enumerate(MIXED)
    ]
    replies = assert_parity(engine, plain_model(folder), requests)
    assert len({round(reply.logprobs[0].logprob, 4) for reply in replies[: len(MIXED)]}) > len(MIXED) / 2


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
