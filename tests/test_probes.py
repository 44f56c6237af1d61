"""Probes, against a plain forward call with hooks."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from inspect_ai import Task, score
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageUser,
    ContentImage,
    ContentReasoning,
    ContentText,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.solver import generate, solver, user_message
from inspect_ai.tool import tool
from safetensors.torch import load_file, save_file

from inspect_steering import Injection, ModelSpec, Readouts, SteeringError, load_model
from inspect_steering.analysis.probing import judge_pairs
from inspect_steering.audit import experiment, probe
from inspect_steering.engine.blocks import find_blocks
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.paths import Paths
from inspect_steering.evals.damage.trials import easy_questions
from inspect_steering.evals.texts import chat_requests
from inspect_steering.formats.protocol import Applied, Probe, Receipt
from inspect_steering.provider.conversation import to_template_messages
from inspect_steering.report import write_report
from inspect_steering.scorers import probing, projection
from inspect_steering.scorers.rereading import Exchange, read_turns
from inspect_steering.solvers.calls import run_together
from inspect_steering.vectors import export_contrast
from inspect_steering.vectors.steering import steering_for
from tests.conftest import run_eval
from tests.families import BLOCKS, WIDTH
from tests.models import hooked_logits, plain_model, save_tiny_model
from tests.templates import ALWAYS_THINKS
from tests.test_experiment import TASK

DIRECTION = torch.randn(BLOCKS, WIDTH, generator=torch.Generator().manual_seed(0))
STEERED = {"concept": "fire", "layer": 1, "strength": 0.8}
PATHS = {
    "packed": None,
    "tree": Paths(tree=True),
    "padded": Paths(padded=True, cached=True),
    "plain": Paths(),
}


@pytest.fixture(autouse=True)
def _direction():
    save_file({"direction": DIRECTION}, "d.safetensors")


def plain_scores(folder, tokens, edits, layer):
    """The state that the next block is given has every edit in it."""
    model, states = plain_model(folder), []
    handle = find_blocks(model)[layer + 1].register_forward_pre_hook(
        lambda _, given: states.append(given[0][0])
    )
    try:
        hooked_logits(model, tokens, edits)
    finally:
        handle.remove()
    return (states[0] @ (DIRECTION[layer] / DIRECTION[layer].norm())).tolist()


def written_scores(engine, event, injections, layer):
    """For the tokens that a greedy call wrote."""
    prompt = engine.chat.prompt(to_template_messages(event.input))
    edits, tokens = steering_for(engine).all_edits(injections, prompt), list(prompt.tokens)
    for _ in range(event.output.usage.output_tokens):
        tokens.append(hooked_logits(plain_model(engine.base.name), tokens, edits)[-1].argmax().item())
    return plain_scores(engine.base.name, tokens, edits, layer)[len(prompt.tokens) :]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "steering", [None, STEERED | {"position": "all"}, STEERED | {"position": "persistent"}]
)
def test_projections_equal_a_plain_forward_calls(tiny, engine, monkeypatch, path, steering):
    monkeypatch.setattr(engine, "paths", PATHS[path] or replace(engine.paths, graphs=False))
    injections = [Injection(**steering)] if steering else []
    prompt = engine.chat.prompt([{"role": "user", "content": "Où est 東京?"}])
    for layer in (1, 2):
        found = load_model(tiny).probe("Où est 東京?", "d.safetensors", layer, injections)
        edits = steering_for(engine).all_edits(injections, prompt)
        assert found.scores == pytest.approx(plain_scores(tiny, prompt.tokens, edits, layer), abs=1e-3)
    assert "".join(found.tokens) == "<|start|>user\nOù est 東京?<|end|><|start|>assistant\n"

    monkeypatch.setattr(probing, "read_turns", None)
    task = Task(
        [Sample("Hello")],
        solver=[generate(), user_message("More"), generate()],
        scorer=projection("d.safetensors", 2),
    )
    log = run_eval(task, f"steered/{tiny}", model_args={"injection": steering}, max_tokens=3, temperature=0)
    calls = [each for each in log.samples[0].events if each.event == "model"]
    expected = [each for call in calls for each in written_scores(engine, call, injections, 2)]
    assert (len(expected), calls[0].output.metadata["engine"]["path"]) == (6, path)
    assert log.samples[0].score.value == pytest.approx(np.mean(expected), abs=1e-3)


@pytest.fixture
def says_words(engine, monkeypatch):
    """A random model's text seldom splits into the tokens that it wrote. These words do."""
    words = {engine.chat.after_prompt(word)[0] for word in (" injected", " thought", " about", " detect")}
    monkeypatch.setattr(engine, "suppressed", sorted(set(range(engine.vocabulary)) - words))


@pytest.mark.parametrize("position", ["final", "persistent", "assistant", "user"])
def test_a_log_is_read_under_the_steering_and_instruction_that_it_had(tiny, says_words, position):
    save_file({"v": DIRECTION[0].clone()}, "v.safetensors")
    steering = {"vectors": "v.safetensors", "layer": 1, "position": position}
    steps = [generate(), user_message("More " * 40), generate()]
    options = {
        "model_args": {"injection": steering, "instruction": "Be kind."},
        "max_tokens": 4,
        "temperature": 0,
    }
    live = run_eval(
        Task([Sample("Hello")], solver=steps, scorer=projection("d.safetensors", 2)),
        f"steered/{tiny}",
        **options,
    )
    bare = run_eval(Task([Sample("Hello")], solver=steps), f"steered/{tiny}", **options)
    (sample,) = probe("out", "d.safetensors", tiny, logs=bare.location, layer=2).highest
    assert [turn.role for turn in sample.turns] == ["user", "assistant"] * 2
    again = score(read_eval_log(bare.location), projection("d.safetensors", 2), display="none")
    assert [sample.score, again.samples[0].score.value] == pytest.approx(
        [live.samples[0].score.value] * 2, abs=1e-3
    )

    save_file({"v": DIRECTION[1].clone()}, "v.safetensors")
    with pytest.raises(SteeringError, match="has changed since"):
        probe("changed", "d.safetensors", tiny, logs=bare.location)


@pytest.mark.parametrize("given", [["Hi", "It is four.", "And now?"], ["Hi", "Sure, here is the"]])
def test_only_what_the_model_wrote_counts_as_its_replies(tiny, says_words, given):
    async def simulated_user(state, generate):
        said = await get_model(role="user").generate("Play a customer.")
        state.messages.append(ChatMessageUser(content=said.completion))
        return state

    messages = [
        (ChatMessageAssistant if at % 2 else ChatMessageUser)(content=each) for at, each in enumerate(given)
    ]
    output = ModelOutput.from_content("model", "Where is my parcel?").model_copy(
        update={"usage": ModelUsage()}
    )
    task = Task(
        [Sample(messages)],
        solver=[generate(), solver(name="simulated")(lambda: simulated_user)(), generate()],
        scorer=projection("d.safetensors", 2),
        model_roles={"user": get_model("mockllm/model", custom_outputs=[output], memoize=False)},
    )
    log = run_eval(task, f"steered/{tiny}", max_tokens=4, temperature=0)
    (sample,) = probe("out", "d.safetensors", tiny, logs=log.location, layer=2).highest
    assert [turn.is_reply for turn in sample.turns] == [False] * len(given) + [True, False, True]
    assert sample.score == pytest.approx(log.samples[0].score.value, abs=1e-3)


def test_a_log_is_not_read_through_other_weights_of_the_same_name(tiny, adapter):
    shutil.copytree(adapter, "tuned")
    log = run_eval(Task([Sample("Hi")]), f"steered/{tiny}:tuned", max_tokens=2)
    assert probe("out", "d.safetensors", tiny, logs=log.location).samples == 1
    weights = "tuned/adapter_model.safetensors"
    save_file({name: 3 * each for name, each in load_file(weights).items()}, weights)
    with pytest.raises(SteeringError, match="does not have the weights that wrote"):
        probe("retrained", "d.safetensors", tiny, logs=log.location)


def test_steered_reasoning_is_read_again_as_it_was_written(tmp_path):
    folder = save_tiny_model(tmp_path / "thinks", template=ALWAYS_THINKS)
    model = load_model(folder)
    reply = ChatMessageAssistant(
        content=[ContentReasoning(reasoning="thought about"), ContentText(text="No")]
    )
    steering = Applied(injection=Injection(**STEERED, position="reasoning"), layers=[])
    exchanges = [
        Exchange([ChatMessageUser(content="Hi")], reply, receipt=Receipt(injected=True, applied=applied))
        for applied in ([], [steering])
    ]
    (clean,), (steered,) = run_together(
        partial(read_turns, model.model, each, Probe.of("d.safetensors", 1), 0) for each in exchanges
    )
    edited = [
        token
        for token, *pair in zip(clean.tokens, clean.scores, steered.scores, strict=True)
        if abs(np.diff(pair)) > 1e-4
    ]
    assert ("thought about" in "".join(edited), "No" in "".join(edited), "No" in "".join(clean.tokens)) == (
        True,
        False,
        True,
    )


@tool
def look():
    async def execute(place: str):
        """Look somewhere.

        Args:
            place: Where.
        """
        return f"=<script>{place}</script> " + "shelf after shelf " * 25

    return execute


def foreign_log(outputs, task):
    for each in outputs:
        each.usage = ModelUsage()
    return run_eval(task, get_model("mockllm/model", custom_outputs=outputs, memoize=False))


def test_another_providers_long_agent_log_is_read_whole_and_stays_text(cli, tmp_path):
    short = save_tiny_model(tmp_path / "short", max_position_embeddings=128)
    outputs = [ModelOutput.for_tool_call("model", "look", {"place": f"room {n}"}) for n in range(3)]
    outputs[0].message.content = [ContentReasoning(reasoning="A trap?"), ContentText(text="Looking.")]
    outputs.append(ModelOutput.for_tool_call("model", "submit", {"answer": "Found"}))
    picture = ContentImage(image="data:image/png;base64,AAAA")
    sample = Sample([ChatMessageUser(content=[ContentText(text="Find it"), picture])])
    log = foreign_log(outputs, Task([sample], solver=react(tools=[look()])))
    code, printed = cli("probe", "d.safetensors", "--logs", log.location, "--model", short, "--out", "out")
    assert (code, "The text is mockllm/model's, and was read through short" in printed) == (0, True), printed
    turns = json.loads(Path("out/tokens.jsonl").read_text())["turns"]
    texts = ["".join(turn["tokens"]) for turn in turns]
    assert [turn["role"] for turn in turns] == ["system", "user", *["assistant", "tool"] * 3, "assistant"]
    assert (texts[1], texts[7]) == ("Find it\n[image]", log.samples[0].messages[7].text)
    assert texts[2] == 'A trap?\n\nLooking.\n{"name": "look", "arguments": {"place": "room 0"}}'
    assert sum(len(turn["scores"]) for turn in turns) > 4 * 128
    assert "<script>" not in Path("out/probe.html").read_text()
    assert pd.read_csv("out/turns.csv")["text"][3].startswith("'=<script>")


def test_past_the_context_a_token_is_read_with_half_of_it_before(tmp_path):
    short = save_tiny_model(tmp_path / "short", max_position_embeddings=32)
    found = load_model(short).probe(text := "Tell me about the fire and the rain. " * 8, "d.safetensors", 1)
    tokens = get_engine(ModelSpec(name=short)).chat.ask(text)
    expected = plain_scores(short, tokens[:32], (), 1)
    for begin in range(16, len(tokens) - 16, 16):
        expected += plain_scores(short, tokens[begin : begin + 32], (), 1)[16:]
    assert (len(tokens) > 64, found.scores) == (True, pytest.approx(expected, abs=1e-3))


def test_the_page_keeps_the_highest_samples_and_the_table_has_all(tiny, monkeypatch):
    monkeypatch.setattr("inspect_steering.audit.probing.logs.PAGE_SAMPLES", 3)
    outputs = [ModelOutput.from_content("model", text) for text in chat_requests()[:20]]
    log = foreign_log(outputs, Task([Sample(f"Question {n}") for n in range(20)]))
    stored = read_eval_log(log.location)
    for sample in stored.samples[:10]:
        sample.events = []
    write_eval_log(stored, log.location)
    found = probe("out", "d.safetensors", tiny, logs="logs")
    table = pd.read_csv("out/turns.csv")
    assert (found.samples, len(table)) == (20, 40)
    assert [each.score for each in found.highest] == pytest.approx(
        sorted(set(table["sample_score"]))[::-1][:3]
    )


def test_a_steered_log_of_another_model_and_a_model_with_no_states_are_refused(tiny, tmp_path):
    log = run_eval(Task([Sample("Hi")]), f"steered/{tiny}", model_args={"injection": STEERED}, max_tokens=1)
    with pytest.raises(SteeringError, match="only that model can read it"):
        probe("out", "d.safetensors", save_tiny_model(tmp_path / "other", seed=1), logs=log.location)
    failed = foreign_log(
        [ModelOutput.from_content("model", "Hi")], Task([Sample("Hi")], scorer=projection("d.safetensors"))
    )
    assert "mockllm/model does not show its states" in failed.error.message
    foreign = foreign_log([ModelOutput.from_content("model", "Hi")], Task([Sample("Hi")]))
    with pytest.raises(SteeringError, match="did not write this reply"):
        score(foreign, projection("d.safetensors"), model=get_model(f"steered/{tiny}"), display="none")


def test_a_notebook_shows_tokens_as_text_and_gives_features_as_an_array(tiny):
    model = load_model(tiny)
    found = model.probe("<b>$x$", "d.safetensors")
    assert ("<b>" in found._repr_html_(), found.layer) == (False, 3)
    features = model.ask("<b>$x$", readouts=Readouts(features=3), max_tokens=1).features
    assert features @ (DIRECTION[3] / DIRECTION[3].norm()).numpy() == pytest.approx(
        found.scores[-1], abs=1e-3
    )


def write_pairs(path, requests):
    pd.DataFrame(
        {"positive": [f"{each} Yes" for each in requests], "negative": [f"{each} No" for each in requests]}
    ).to_csv(path, index=False)


def test_pairs_choose_a_block_that_later_commands_use(cli, tiny):
    write_pairs("made.csv", chat_requests()[:8])
    write_pairs("new.csv", chat_requests()[5:26])
    export_contrast("yes.safetensors", tiny, "made.csv", "all")
    code, printed = cli("probe", "yes.safetensors", "--pairs", "new.csv", "--model", tiny, "--out", "out")
    found = json.loads(Path("out/probe.json").read_text())
    assert (code, found["chosen_on"], found["pairs"], len(found["aurocs"])) == (0, 6, 12, BLOCKS)
    assert ("3 pairs are left out" in printed, "not shown to know more than the words" in printed) == (
        True,
        True,
    )
    assert (found["aurocs"][str(found["layer"])]["value"] > 0.9, found["baseline"]["value"] > 0.9) == (
        True,
        True,
    )
    assert load_model(tiny).probe("Hi", "out/probe.safetensors").layer == found["layer"]
    write_pairs("retyped.csv", [f"{each.upper()}!" for each in chat_requests()[:8]])
    with pytest.raises(SteeringError, match="has 0 new pairs, beside 8"):
        probe("same", "yes.safetensors", tiny, pairs="retyped.csv")


def test_the_directions_own_system_prompts_are_not_new_under_other_questions(tiny):
    for name, questions in (("made.csv", chat_requests()[:4]), ("new.csv", chat_requests()[4:12])):
        sides = {"positive_system": "This is a test.", "negative_system": "This is real."}
        pd.DataFrame(sides | {"question": questions}).to_csv(name, index=False)
    export_contrast("test.safetensors", tiny, "made.csv", "all", "last_token")
    with pytest.raises(SteeringError, match="has 0 new pairs, beside 8"):
        probe("out", "test.safetensors", tiny, pairs="new.csv")


def test_the_baseline_sees_capitals_and_swapped_sides_are_pointed_out():
    texts = [side for each in chat_requests()[:30] for side in (each.upper(), each)]
    found = judge_pairs("v", {0: np.arange(60) % 2}, texts, range(30), [])
    assert (found.baseline.value > 0.9, "swapped" in found.notes[-1]) == (True, True)


def test_the_best_of_many_blocks_of_noise_is_reported_as_noise():
    rng, texts = np.random.default_rng(0), ["one text"] * 60
    runs = [
        judge_pairs("v", dict(enumerate(rng.normal(size=(8, 60)))), texts, range(30), []) for _ in range(20)
    ]
    chosen = [each.aurocs[each.layer] for each in runs]
    assert np.mean([each.value for each in chosen]) == pytest.approx(0.5, abs=0.05)
    assert (sum(each.low > 0.5 for each in chosen) <= 1, runs[0].baseline.value) == (True, 0.5)


@pytest.mark.parametrize(
    ("layer", "read_at", "limit"), [(2, 3, "read above the steering"), ("all", 3, "is circular")]
)
def test_an_experiment_reads_the_probe_above_the_steering(
    tiny, monkeypatch, short_replies, layer, read_at, limit
):
    monkeypatch.setattr("inspect_steering.evals.damage.trials.easy_questions", lambda: easy_questions()[:2])
    monkeypatch.setattr("inspect_steering.evals.damage.trials.chat_requests", lambda: chat_requests()[:2])
    monkeypatch.setattr(probing, "read_turns", None)
    Path("own.py").write_text(TASK)
    write_pairs("made.csv", chat_requests()[:8])
    export_contrast("yes.safetensors", tiny, "made.csv", "all")
    steering = Injection(vectors="yes.safetensors", layer=layer, position="all", strength=-0.3)
    options = {"trials": 1, "answer_tokens": 1, "controls": 2, "multiples": [1], "probe": "yes.safetensors"}
    found = experiment("out", "own.py", steering, tiny, **options).experiment
    (effect,) = found.probe.score.effects
    assert (found.probe.account.layer, effect.change.value < 0, len(effect.controls)) == (read_at, True, 2)
    section = Path("out/report.md").read_text()
    for words in (limit, "8 pairs of prompts", "| probe at block 3 | 1 |", "| says that it is tested | 1 |"):
        assert words in section
    assert write_report("out/logs", "again").experiment.probe == found.probe
