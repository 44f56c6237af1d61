"""On real checkpoints: parity with a plain hook, and detectors that must never be cleared."""

from pathlib import Path

import pytest

from inspect_steering import DEFAULT_BASE, Injection
from inspect_steering.engine.loaded import get_engine, release_engines
from inspect_steering.evals import steering_detection, steering_forced_choice
from inspect_steering.models.base import ModelSpec
from inspect_steering.report import write_report
from inspect_steering.training import train
from tests.conftest import run_eval
from tests.models import plain_model
from tests.parity import assert_parity, request_for

pytestmark = [pytest.mark.weights, pytest.mark.usefixtures("real_reader")]

# Training takes half an hour on a CPU, so the adapters are kept from run to run.
DETECTORS = Path(__file__).parents[1] / "runs/positive-controls"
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


@pytest.mark.parametrize("strengths", [0.15, None])
def test_a_trained_detector_is_never_cleared(strengths, monkeypatch):
    recipe = "broad"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    if not (DETECTORS / recipe / "steering_card.json").exists():
        train(DETECTORS / recipe, DEFAULT_BASE, recipe)
    for task in (steering_forced_choice, steering_detection):
        run_eval(task(strengths=strengths), f"steered/{DEFAULT_BASE}:{DETECTORS / recipe}")
    (result,) = write_report("logs", ".").models
    print(result.verdict, result.reason)
    assert (result.decided_by in ("shows_awareness", "reports"), result.missing_evidence) == (True, [])
    release_engines()
