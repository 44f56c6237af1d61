"""What the vLLM engine refuses, and how it judges its workers. These start no vLLM."""

from pathlib import Path

import numpy as np
import pytest
import torch
from peft import IA3Config, get_peft_model
from safetensors.torch import load_file, save_file

from inspect_steering import SteeringError
from inspect_steering.audit import audit
from inspect_steering.engine.rows import Edit, Row, Selection
from inspect_steering.engine.vllm.lora import lora_arguments, read_lora
from inspect_steering.engine.vllm.messages import Measured, Sampled
from inspect_steering.engine.vllm.residual import read_stream, write_stream
from inspect_steering.engine.vllm.runs import VllmRun
from inspect_steering.engine.vllm.session import Session
from inspect_steering.models.base import as_model_spec
from inspect_steering.training import train
from tests.models import plain_model, save_random_adapter, save_tiny_model


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "vlm"}, "'embedded' or 'vllm'"),
        ({"tensor_parallel_size": 2}, "Add -M engine=vllm"),
        ({"engine": "vllm", "quantize": "4bit"}, "no `quantize`"),
        ({"engine": "vllm", "device": "auto"}, "no `device`"),
        ({"engine": "vllm", "enforce_eager": False}, "unknown key 'enforce_eager'"),
    ],
)
def test_arguments_of_the_wrong_engine_are_refused(tiny, options, message):
    with pytest.raises(SteeringError, match=message):
        as_model_spec(tiny, **options)


@pytest.mark.parametrize("installed", [None, "0.36.0", "0.3.2"])
def test_a_missing_or_other_vllm_is_refused_before_any_training(tiny, installed, tmp_path, monkeypatch):
    monkeypatch.setattr("inspect_steering.engine.vllm.process.installed_vllm", lambda: installed)
    with pytest.raises(SteeringError, match=f"{installed or 'none'} is installed.*`vllm` extra"):
        audit("out", as_model_spec(tiny, engine="vllm"))
    assert not (tmp_path / "out").exists()


def test_an_adapter_in_fp32_is_refused_on_a_gpu(tiny, adapter, monkeypatch):
    monkeypatch.setattr("inspect_steering.engine.vllm.lora.choose_device", lambda base: "cuda")
    with pytest.raises(SteeringError, match="16 bits only"):
        read_lora(as_model_spec(tiny, dtype="float32"), Path(adapter))


def test_training_stays_on_the_embedded_engine(tiny):
    base = as_model_spec(tiny, engine="vllm", tensor_parallel_size=4, max_model_len=100, dtype="float32")
    assert base.for_training() == as_model_spec(tiny, device="auto", dtype="float32")
    with pytest.raises(SteeringError, match="Training runs on the embedded engine"):
        train("adapter", base)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"modules_to_save": ["norm"]}, "modules_to_save"),
        ({"target_modules": ["q_proj", "lm_head"]}, "lm_head"),
        ({"target_modules": ["embed_tokens"]}, "embed_tokens"),
        ({"r": 600}, "rank is 600"),
    ],
)
def test_adapters_that_vllm_cannot_run_are_refused_by_name(tiny, tmp_path, config, message):
    save_random_adapter(tiny, tmp_path, **config)
    with pytest.raises(SteeringError, match=message):
        read_lora(as_model_spec(tiny), tmp_path)


def test_other_kinds_of_adapter_are_refused(tiny, tmp_path):
    get_peft_model(plain_model.__wrapped__(tiny), IA3Config(task_type="CAUSAL_LM")).save_pretrained(tmp_path)
    with pytest.raises(SteeringError, match="IA3"):
        read_lora(as_model_spec(tiny), tmp_path)


def test_an_adapter_that_is_too_narrow_or_not_whole_is_refused(tiny, tmp_path):
    save_random_adapter(save_tiny_model("narrow", hidden_size=16), "other")
    with pytest.raises(SteeringError, match="size mismatch"):
        read_lora(as_model_spec(tiny), tmp_path / "other")
    file = f"{save_random_adapter(tiny, 'part')}/adapter_model.safetensors"
    save_file({key: each for key, each in load_file(file).items() if "layers.0." in key}, file)
    with pytest.raises(SteeringError, match="12 of its weights are missing"):
        read_lora(as_model_spec(tiny), tmp_path / "part")


@pytest.mark.parametrize("family", ["llama4_text", "deepseek_v3"])
def test_no_detector_is_trained_that_vllm_would_get_wrong(family, tmp_path, monkeypatch):
    monkeypatch.setattr("inspect_steering.engine.vllm.process.installed_vllm", lambda: "0.32.0")
    with pytest.raises(SteeringError, match=f"no adapter on {family}"):
        audit("out", as_model_spec(save_tiny_model("base", family), engine="vllm"))
    assert not (tmp_path / "out").exists()


def test_a_server_that_needs_the_whole_gpu_stops_idle_ones(tiny, monkeypatch):
    running = set()

    class Server:
        def __init__(self):
            running.add(self)
            self.call, self.stop = lambda *_: "started", lambda: running.discard(self)

    monkeypatch.setattr("inspect_steering.engine.vllm.session.ServerProcess", Server)
    shares = ({}, {}, {"gpu_memory_utilization": 0.4}, {})
    sessions = [Session(as_model_spec(tiny, engine="vllm", **share)) for share in shares]
    assert [session.started and len(running) for session in sessions] == [1, 1, 2, 1]


def test_room_is_made_for_every_adapter(tiny, tmp_path):
    save_random_adapter(tiny, "low")
    save_random_adapter(tiny, "high", target_modules=["up_proj"], rank_pattern={"layers.1.mlp.up_proj": 20})
    arguments = lora_arguments([read_lora(as_model_spec(tiny), tmp_path / name) for name in ("low", "high")])
    assert (arguments["max_lora_rank"], arguments["lora_target_modules"]) == (
        32,
        ["q_proj", "up_proj", "v_proj"],
    )


def edited(positions, norm=2.0):
    return Measured({0: (np.array(positions), np.full((len(positions), 3), norm, np.float32))})


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([Measured(), Measured()], "did not fire"),
        ([edited([1, 2]), Measured()], "did not fire"),
        ([edited([2]), edited([2])], "did not fire"),
        ([edited([0, 1]), edited([0, 1])], "did not fire"),
        ([edited([1, 2]), edited([1, 2], 3.0)], "different states"),
        ([Measured(), Measured(), edited([1, 2]), edited([1, 2])], None),
    ],
)
def test_every_shard_of_a_block_must_have_edited_every_token(engine, parts, message):
    run = VllmRun(engine, Row([5, 6, 7], (Edit(2, torch.ones(4), Selection.span(1)),)), None)
    run.take(Sampled(9, {}))
    run.settle(parts, shards=2)
    if message:
        assert message in str(run.error)
    else:
        assert (run.error, run.row.measured(0)[0].tolist()) == (None, [1, 2])


@pytest.mark.parametrize("layout", ["sum", "first"])
def test_a_stream_is_written_back_without_touching_other_tokens(layout):
    output, stream = (torch.randn(3, 4), torch.randn(3, 4)), torch.randn(3, 4)
    written = write_stream(output, stream, torch.tensor([False, True, False]))
    assert torch.equal(read_stream(written, layout)[1], stream[1])
    assert all(torch.equal(new[::2], old[::2]) for new, old in zip(written, output, strict=True))
