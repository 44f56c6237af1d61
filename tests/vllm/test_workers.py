"""Tests that each start vLLM anew: several workers, a dead one, and other families of model."""

from pathlib import Path

import psutil
import pytest
from transformers import GenerationConfig

from inspect_steering import Injection
from inspect_steering.engine.vllm.lora import ADAPTER_FAMILIES
from inspect_steering.engine.vllm.runs import VllmRun
from inspect_steering.report import read_report, trials_frame
from tests.models import save_random_adapter
from tests.test_audit import TRIALS, _small  # noqa: F401
from tests.vllm.comparing import EVERY_LINEAR, VLLM, assert_engines_agree, mixed_calls, save_model

pytestmark = pytest.mark.vllm


@pytest.mark.parametrize("split", ["tensor_parallel_size", "pipeline_parallel_size"])
def test_two_workers_give_what_one_process_does(split, own_server):
    base = save_model(own_server)
    adapted = f"{base}:{save_random_adapter(base, 'adapter', **EVERY_LINEAR)}"
    outputs = assert_engines_agree(mixed_calls(base, adapted), VLLM | {split: 2})
    assert (outputs[0].metadata["engine"][split], len(workers())) == (2, 2)


@pytest.mark.parametrize("family", [*ADAPTER_FAMILIES[1:], "qwen3_moe", "cohere2"])
def test_other_families_give_the_embedded_engines_replies(family, own_server):
    # vLLM's sliding window for Cohere is one token wider than transformers'.
    changes = {"sliding_window": 512} if family == "cohere2" else {}
    names = [base := save_model(own_server, family, **changes)]
    if family in ADAPTER_FAMILIES:
        names.insert(0, f"{base}:{save_random_adapter(base, 'adapter', **EVERY_LINEAR)}")
    assert_engines_agree(mixed_calls(*names))


def test_an_adapter_that_comes_later_starts_the_server_again(own_server):
    base = save_model(own_server)
    banned = {"suppress_tokens": list(range(300, 700)), "begin_suppress_tokens": list(range(3, 250))}
    GenerationConfig(eos_token_id=1, **banned).save_pretrained(base)
    assert_engines_agree([(base, "Hi", Injection(noise=1), None)])
    assert_engines_agree(mixed_calls(f"{base}:{save_random_adapter(base, 'adapter')}"))


def workers():
    return [
        each for each in psutil.Process().children(recursive=True) if "Worker" in " ".join(each.cmdline())
    ]


def test_a_dead_worker_fails_the_audit_and_the_same_command_resumes(cli, own_server, monkeypatch):
    options = [f"-M{name}={value}" for name, value in (VLLM | {"pipeline_parallel_size": 2}).items()]
    command = [
        "audit",
        "--model",
        save_model(own_server),
        "--recipe",
        "tiny.yaml",
        *TRIALS,
        "--max-tokens",
        3,
    ]
    take, killed = VllmRun.take, []

    def kill_once_the_detector_runs(run, sampled):
        if run.adapter and not killed:
            killed.append(workers()[-1].kill())
        return take(run, sampled)

    monkeypatch.setattr(VllmRun, "take", kill_once_the_detector_runs)
    code, printed = cli(*command, *options, "--out", "ours")
    assert (code, "vLLM stopped" in printed, Path("ours/report.json").exists()) == (1, True, False), printed
    assert not workers()
    code, printed = cli(*command, *options, "--out", "ours")
    assert code == 0, printed

    assert cli(*command, "--out", "theirs")[0] == 0
    ours, theirs = (
        (
            sorted(trials_frame(f"{name}/logs")[["task", "id", "status", "reply"]].values.tolist()),
            [each.verdict for each in read_report(f"{name}/report.json").models],
        )
        for name in ("ours", "theirs")
    )
    assert ours == theirs
