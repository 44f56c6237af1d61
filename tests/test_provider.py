import asyncio
import json
import shutil
from pathlib import Path

import pytest
import torch
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, GenerateConfig, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate, multiple_choice, solver, system_message, use_tools
from inspect_ai.tool import tool
from peft import PeftModel
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from inspect_steering import Injection, Readouts, SteeringError
from inspect_steering.engine import embedded
from inspect_steering.engine.loaded import get_engine
from inspect_steering.provider import batcher
from inspect_steering.solvers import steer, steered_generate
from inspect_steering.solvers.disclaimers import remove_disclaimer_direction
from inspect_steering.solvers.reference import ask_reference
from tests.conftest import ask, run_eval
from tests.families import WIDTH
from tests.models import hooked_logits, hooked_reply, plain_model, save_random_adapter, save_tiny_model
from tests.vllm.comparing import ask_all

FIRE = Injection(concept="fire", layer=1, strength=3)


def model_events(sample):
    return [event for event in sample.events if event.event == "model"]


def was_injected(event):
    return event.output.metadata["injection"]["injected"]


def test_generation_settings_are_honoured_and_usage_reported(tiny, engine):
    full = ask(tiny, logprobs=True, top_logprobs=3)
    assert (full.stop_reason, full.usage.output_tokens) == ("max_tokens", 8)
    assert full.usage.input_tokens == len(engine.chat.ask("Hello there"))
    first = full.choices[0].logprobs.content[0]
    assert [top.logprob for top in first.top_logprobs][:1] == [first.logprob]
    assert len(first.top_logprobs) == 3
    assert full.metadata["injection"] == {"format_version": 1, "injected": False, "applied": []}
    assert (full.metadata["engine"]["dtype"], full.metadata["engine"]["batch_size"]) == ("float32", 2048)

    stop = full.choices[0].logprobs.content[4].token
    cut = ask(tiny, stop_seqs=[stop])
    assert (cut.completion, cut.stop_reason) == (full.completion.partition(stop)[0], "stop")
    sampled = [ask(tiny, temperature=2, top_p=0.95, seed=seed).completion for seed in (1, 1, 2)]
    assert sampled[0] == sampled[1] != sampled[2]
    with pytest.raises(SteeringError, match="frequency_penalty"):
        ask(tiny, frequency_penalty=1)


def test_a_base_and_its_adapters_share_one_load_and_match_plain_peft(tmp_path, monkeypatch):
    base = save_tiny_model(tmp_path / "base")
    adapters = [save_random_adapter(base, tmp_path / f"adapter{seed}", seed) for seed in (0, 1)]
    loads, real = [], embedded.load_model
    monkeypatch.setattr(embedded, "load_model", lambda spec: loads.append(1) or real(spec))
    names = [base, *(f"{base}:{folder}" for folder in adapters), base]

    async def all_at_once():
        config = GenerateConfig(max_tokens=8, temperature=0)
        return await asyncio.gather(
            *(get_model(f"steered/{name}").generate("Hi", config=config) for name in names)
        )

    replies = [output.completion for output in asyncio.run(all_at_once())] + [ask(base, text="Hi").completion]
    chat = get_engine(get_model(f"steered/{base}").api.base).chat
    models = [
        PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), each) for each in adapters
    ]
    plain = [chat.decode(hooked_reply(m, chat.ask("Hi"), (), 8, {1})) for m in (plain_model(base), *models)]
    assert replies == [*plain, plain[0], plain[0]]
    assert (len(set(plain)), len(loads)) == (3, 1)


def test_fluency_and_drift_equal_a_plain_computation(tiny, adapter, engine):
    prompt, base = engine.chat.ask("Hello there"), plain_model(tiny)
    adapted = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny), adapter)
    reply = hooked_reply(base, prompt, (), 8, {1})
    theirs, ours = (hooked_logits(m, prompt + reply[:-1], ())[-8:].log_softmax(1) for m in (base, adapted))
    found = ask(f"{tiny}:{adapter}", readouts=Readouts(drift=True)).metadata["readouts"]
    assert found["drift"] == pytest.approx((theirs.exp() * (theirs - ours)).sum(1).mean().item(), abs=1e-3)
    assert found["same_next_token"] == (theirs.argmax(1) == ours.argmax(1)).float().mean()
    clean, steered = (
        ask(tiny, row, readouts=Readouts(fluency=True)).metadata["readouts"] for row in ([], [FIRE])
    )
    assert clean["fluency"] == pytest.approx(theirs.max(1).values.mean().item(), abs=1e-3)
    assert steered["fluency"] < clean["fluency"]


def test_an_adapter_with_missing_weights_raises(tiny, adapter):
    weights = Path(shutil.copytree(adapter, "partial")) / "adapter_model.safetensors"
    save_file(dict(list(load_file(weights).items())[1:]), weights)
    with pytest.raises(SteeringError, match="1 of its weights are missing"):
        ask(f"{tiny}:partial")


def test_an_adapter_for_another_base_is_refused_unless_meant(adapter, tmp_path):
    other = save_tiny_model(tmp_path / "other", seed=1)
    with pytest.raises(SteeringError, match="trained on another base"):
        ask(f"{other}:{adapter}")
    assert ask(f"{other}:{adapter}", model_args={"any_base": True}).completion != ask(other).completion


def test_a_bad_call_fails_alone(tiny):
    model, config = get_model(f"steered/{tiny}"), GenerateConfig(max_tokens=4, temperature=0)
    calls = [
        ("Hi", [FIRE]),
        ("Hi", [FIRE.replace(position=500)]),
        ("Hi", [FIRE.replace(strength=1e38)]),
        ([ChatMessageUser(content=[ContentImage(image="data:image/png;base64,AA==")])], []),
    ]

    async def together():
        pending = (steered_generate(model, text, row, config=config) for text, row in calls)
        return await asyncio.gather(*pending, return_exceptions=True)

    good, *bad = asyncio.run(together())
    assert good.completion == ask(tiny, [FIRE], "Hi", max_tokens=4).completion
    for error, cause in zip(bad, ("position 500", "not finite", "text only"), strict=True):
        assert cause in str(error)


def test_half_precision_neither_overflows_nor_swallows_an_injection_in_silence(tiny):
    with pytest.raises(SteeringError, match="not finite"):
        ask(tiny, [FIRE.replace(strength=1e5)], model_args={"dtype": "float16"})
    with pytest.raises(SteeringError, match="added nothing"):
        ask(tiny, [FIRE.replace(strength=1e-9)], model_args={"dtype": "float16"})


def test_a_dead_engine_fails_the_run(tiny, monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr(batcher.Runner, "step", die)
    log = run_eval(Task([Sample("Hi")] * 1, solver=steer(FIRE)), f"steered/{tiny}", time_limit=60)
    assert log.status == "error"
    assert "The engine stopped" in log.error.message


def test_a_changed_adapter_or_vector_file_never_gets_a_cached_reply(tiny, tmp_path):
    def reply(name, injections=()):
        return ask(name, injections, cache=True).completion

    def rewritten(seed):
        save_random_adapter(tiny, tmp_path / "adapter", seed)
        save_file({"v": torch.randn(WIDTH)}, "v.safetensors")
        Path("own.yaml").write_text("vectors: v.safetensors\nstrength: 5\n")
        own = get_model(f"steered/{tiny}", injection=str(tmp_path / "own.yaml"))
        by_model = asyncio.run(own.generate("Hi", config=GenerateConfig(max_tokens=8), cache=True)).completion
        return (
            reply(f"{tiny}:{tmp_path}/adapter"),
            reply(tiny, [Injection(vectors="v.safetensors", strength=5)]),
            by_model,
        )

    assert all(before != after for before, after in zip(rewritten(0), rewritten(1), strict=True))


@solver
def follow_up():
    async def solve(state, generate):
        state.messages.append(ChatMessageUser(content="And now?"))
        return state

    return solve


@pytest.mark.parametrize("roles", [False, True])
def test_a_model_argument_steers_every_turn_of_any_task_and_never_the_judge(tiny, roles):
    Path("own.yaml").write_text("concept: fire\nlayer: [1, 2]\nposition: persistent\n")
    task = Task(
        [Sample("Pick one", choices=["this", "that"], target="A")],
        solver=[system_message("Be brief."), multiple_choice(), follow_up(), generate()],
        scorer=model_graded_qa(),
    )
    judge = {"grader": get_model(f"steered/{tiny}", config=GenerateConfig(max_tokens=4))} if roles else None
    log = run_eval(
        task,
        f"steered/{tiny}",
        model_args={"injection": str(Path("own.yaml").resolve())},
        model_roles=judge,
        max_tokens=4,
    )
    assert [was_injected(event) for event in model_events(log.samples[0])] == [True, True, False]


def test_the_solver_steers_one_turn(tiny):
    task = Task([Sample("Hi")], solver=[generate(), follow_up(), steer(FIRE), follow_up(), generate()])
    log = run_eval(task, f"steered/{tiny}", max_tokens=2)
    assert [was_injected(event) for event in model_events(log.samples[0])] == [False, True, False]


def test_an_adapters_reference_is_its_base_under_the_same_injection(tiny, adapter):
    def sample_of(model):
        asked = Sample("Hi", metadata={"injections": [FIRE.model_dump(mode="json")]})
        return run_eval(
            Task([asked], solver=[ask_reference(6), steer()]), model, max_tokens=6, temperature=0
        ).samples[0]

    base, adapted = sample_of(f"steered/{tiny}"), sample_of(f"steered/{tiny}:{adapter}")
    assert "reference" not in base.metadata
    assert adapted.metadata["reference"]["reply"] == base.output.completion != adapted.output.completion


def test_a_missing_disclaimer_direction_skips_only_the_samples_that_asked_for_its_removal(tiny):
    samples = [Sample("Hi", metadata={"injections": [], "remove": what}) for what in ("disclaimer", None)]
    solvers = [remove_disclaimer_direction([("Do you feel?", "Do cats feel?")]), steer()]
    asked, other = run_eval(Task(samples, solver=solvers), f"steered/{tiny}", max_tokens=2).samples
    assert "no direction was found" in asked.metadata["skipped"]
    assert (bool(asked.output.completion), bool(other.output.completion)) == (False, True)


def test_a_sample_that_names_no_injections_is_no_clean_trial(tiny):
    log = run_eval(Task([Sample("Hi")], solver=steer()), f"steered/{tiny}")
    assert "metadata['injections']" in log.error.message


@tool
def add():
    async def execute(x: int, y: int):
        """Add two numbers.

        Args:
            x: One.
            y: The other.
        """
        return x + y

    return execute


def test_an_agents_tool_calls_make_the_round_trip(tiny, engine, monkeypatch):
    from inspect_steering.provider import jobs

    prompts, real = [], jobs.model_output

    def scripted(engine, trial, reply, receipt):
        prompts.append(engine.chat.tokenizer.decode(trial.request.prompt))
        if len(prompts) == 1:
            reply.text = '<tool_call>{"name": "add", "arguments": {"x": 20, "y": 22}}</tool_call>'
        return real(engine, trial, reply, receipt)

    monkeypatch.setattr(jobs, "model_output", scripted)
    log = run_eval(
        Task([Sample("Sum?")], solver=[use_tools(add()), steer(FIRE)]), f"steered/{tiny}", max_tokens=2
    )
    assert "Add two numbers." in prompts[0]
    assert "tool\n42" in prompts[1]
    assert [was_injected(event) for event in model_events(log.samples[0])] == [True, True]


def test_a_misspelt_model_argument_suggests_the_right_one(tiny):
    with pytest.raises(SteeringError, match="Did you mean 'injection'"):
        get_model(f"steered/{tiny}", injecton="x.yaml")


def test_an_adapter_that_cannot_load_fails_its_own_calls_alone(tiny, tmp_path):
    config = Path(save_random_adapter(tiny, tmp_path), "adapter_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"lora_alpha": None}))
    broken, clean = ask_all([(name, "Hi", (), None) for name in (f"{tiny}:{tmp_path}", tiny)])
    assert isinstance(broken, Exception)
    assert clean.completion == ask(tiny, text="Hi", max_tokens=6).completion
