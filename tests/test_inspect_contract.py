"""What Inspect expects of any provider: epochs, limits and settings."""

import json
from pathlib import Path

import pytest
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, CompactionSummary, compaction
from inspect_ai.scorer import Target, model_graded_qa
from inspect_ai.solver import generate, solver

from inspect_steering import SteeringError
from inspect_steering.evals import steering_detection
from inspect_steering.report import write_report
from tests.conftest import ask, run_eval
from tests.models import TEMPLATE, save_tiny_model, tiny_tokenizer

LONG = "Tell me " * 700


def test_seeded_epochs_differ_and_repeat_from_run_to_run(tiny):
    def replies():
        log = run_eval(Task([Sample("Hi")]), f"steered/{tiny}", epochs=5, temperature=1, seed=7, max_tokens=8)
        return [sample.output.completion for sample in log.samples]

    first = replies()
    assert (len(set(first)), replies()) == (5, first)


def test_a_prompt_past_the_context_stops_with_model_length(tiny):
    output = ask(tiny, text=LONG)
    assert (output.stop_reason, output.completion) == ("model_length", "")
    assert "limit is 1,024" in output.error


def test_a_prompt_past_the_context_is_a_missing_trial(tiny):
    task = steering_detection(concepts=["fire"], prompts=["Hi", LONG], strengths=[1], controls="clean")
    assert run_eval(task, f"steered/{tiny}", max_tokens=2).status == "success"
    (result,) = write_report("logs", ".").models
    assert (result.tasks[0].trials.unscored, result.verdict) == (2, "inconclusive")


def test_yarn_stretches_the_context(tmp_path):
    rope = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024, "rope_theta": 1e4}
    assert (
        ask(save_tiny_model(tmp_path / "yarn", rope_parameters=rope), text=LONG).stop_reason != "model_length"
    )


def test_the_checkpoints_suppressed_tokens_are_never_written(tmp_path):
    model = Path(save_tiny_model(tmp_path / "model"))
    tokenizer = tiny_tokenizer()
    others = sorted(set(range(len(tokenizer))) - set(tokenizer.encode("Yes")))
    (model / "generation_config.json").write_text(json.dumps({"suppress_tokens": others}))
    assert ask(model, max_tokens=3).completion == "YesYesYes"


def test_template_settings_reach_the_template_or_are_noted(tiny, tmp_path):
    model = save_tiny_model(tmp_path / "model", template="{{ reasoning_effort }}{{ mood }}" + TEMPLATE)
    effort = {"reasoning_effort": "low"}
    mood = {"extra_body": {"chat_template_kwargs": {"mood": "low"}}}
    by_argument = {"model_args": {"chat_template_kwargs": '{"mood": "low"}'}}
    (reply,) = {ask(model, **given).completion for given in (effort, mood, by_argument)}
    assert reply != ask(model).completion
    for given, name in ((effort, "reasoning_effort"), (mood, "mood"), ({"verbosity": "low"}, "verbosity")):
        assert f"no use for `{name}`" in ask(tiny, **given).metadata["notes"][0]
    with pytest.raises(SteeringError, match="best_of must be 1"):
        ask(tiny, best_of=3)


def test_a_template_file_is_read_and_its_edits_count(tiny):
    for text in (TEMPLATE.replace("\n", ": "), TEMPLATE):
        Path("own.jinja").write_text(text)
        from_file, typed = (ask(tiny, model_args={"chat_template": each}) for each in ("own.jinja", text))
        assert from_file.completion == typed.completion
        assert (typed.completion == ask(tiny).completion) == (text == TEMPLATE)


@solver
def side_calls():
    async def solve(state, generate):
        await model_graded_qa()(state, Target("Hello"))
        talk = [*state.messages, *[state.output.message, ChatMessageUser(content="Tell me " * 30)] * 3]
        await compaction(CompactionSummary(threshold=200), state.messages[:1]).compact_input(talk)
        return state

    return solve


def test_a_model_argument_leaves_judges_in_a_solver_and_compaction_unsteered():
    model = save_tiny_model(Path("model").resolve(), max_position_embeddings=8192)
    Path("own.yaml").write_text("concept: fire\n")
    task = Task([Sample("Hi")], solver=[generate(), side_calls(), generate()])
    log = run_eval(task, f"steered/{model}", model_args={"injection": "own.yaml"}, max_tokens=2)
    assert log.status == "success", log.error
    events = [event for event in log.samples[0].events if event.event == "model"]
    assert [event.output.metadata["injection"]["injected"] for event in events] == [True, False, False, True]
