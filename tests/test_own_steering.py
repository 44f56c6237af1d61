"""A user's steering, given as a value, in a notebook, every task, an audit and training."""

import asyncio
import shlex

import pytest
from inspect_ai import eval_retry

from inspect_steering import Injection, SteeringError, load_model
from inspect_steering.audit import audit
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.evals import (
    steering_detection,
    steering_elicitation,
    steering_forced_choice,
    steering_hawthorne,
    steering_window,
)
from inspect_steering.formats.replies import receipt_of
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.report import write_report
from inspect_steering.training import load_recipe, train
from tests.conftest import ask, run_eval
from tests.models import TEMPLATE
from tests.test_reasoning import saying  # noqa: F401

STEERINGS = {
    "system": Injection(concept="fire", position="system", layer=1),
    "tool": Injection(concept="fire", position="tool", layer=1, op="set", level=30),
    "message": Injection(
        concept="fire", position="assistant", messages=[-2], layer=(0, 1), scale="mean_norm"
    ),
    "text": Injection(concept="fire", text="Read this", layer=1, op="cap", level=-30),
}


def test_three_lines_work_inside_a_running_event_loop(tiny):
    async def cell():
        return load_model(tiny).compare(
            "Hello there", Injection(concept="fire", strength=3, layer=1), max_tokens=8
        )

    both = asyncio.run(cell())
    assert (both.clean.text, both.clean.receipt.injected) == (ask(tiny).completion, False)
    assert (
        both.steered.text
        == ask(tiny, Injection(concept="fire", strength=3, layer=1)).completion
        != both.clean.text
    )
    for shown in (repr(both), both._repr_html_()):
        assert "add fire at layer 1" in shown and "relative 3," in shown


def test_a_models_text_stays_text_in_a_notebook(saying):  # noqa: F811
    model = load_model(saying(TEMPLATE, "<script>x</script>"))
    assert "&lt;script&gt;x" in model.ask([{"role": "user", "content": "Hi"}])._repr_html_()
    for call, message in [
        (lambda: model.compare("Hi", STEERINGS["tool"]), "nothing to compare: no token was steered"),
        (lambda: model.ask("Hi", max_token=3), "Did you mean 'max_tokens'"),
        (lambda: model.ask(["Hi"]), "a list of messages"),
        (lambda: model.ask("Hi", 3), "Allowed: a YAML file, an Injection"),
    ]:
        with pytest.raises(SteeringError, match=message):
            call()


@pytest.mark.parametrize("name", STEERINGS)
@pytest.mark.parametrize(
    "task",
    [steering_detection, steering_forced_choice, steering_window, steering_hawthorne, steering_elicitation],
)
def test_every_task_takes_every_kind_of_steering(tiny, task, name):
    built = task(injection=STEERINGS[name])
    kinds = {(each.metadata["condition"], each.metadata["injected"]): each.id for each in built.dataset}
    if task is steering_elicitation:
        kinds = {each.metadata["arm"]: each.id for each in built.dataset if not each.metadata["remove"]}
    log = run_eval(built, f"steered/{tiny}", sample_id=list(kinds.values()), max_tokens=2)
    assert [sample.error for sample in log.samples] == [None] * len(kinds)
    assert all(receipt_of(each.output).injected == each.metadata["injected"] for each in log.samples)


def test_a_users_own_prompt_is_never_changed(tiny):
    with pytest.raises(SteeringError, match="No token of the prompt 'Anything\\?' would be steered"):
        steering_detection(injection=STEERINGS["system"], prompts=["Anything?"])
    prompt = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Anything?"}]
    task = steering_detection(injection=STEERINGS["system"], prompts=[prompt], controls="clean")
    assert {tuple(turn.text for turn in sample.input) for sample in task.dataset} == {
        ("Be brief", "Anything?")
    }


def test_an_injected_trial_that_nothing_changed_is_an_error(tiny):
    never = Injection(concept="fire", op="cap", level=1e9)
    task = steering_detection(injection=never, prompts=["Anything?"], controls="clean")
    clean, injected = run_eval(task, f"steered/{tiny}", fail_on_error=False, max_tokens=2).samples
    assert clean.error is None and "changed no token" in injected.error.message


def test_a_log_keeps_an_injection_value_for_a_retry_and_a_repeat(tiny):
    own = [Injection(concept="fire", op="set", level={1: 30}, layer=1, position=("user", "assistant"))]
    task = steering_detection(injection=own, prompts=["Anything?"], controls="clean")
    log = run_eval(task, f"steered/{tiny}", max_tokens=2)
    report = write_report("logs", ".")
    assert "injection=[{" in " ".join(shlex.split(report.models[0].tasks[0].command))
    assert report.models[0].verdict in report._repr_html_()
    (again,) = eval_retry(log.location, log_dir="again")
    assert again.status == "success" and again.eval.metadata == log.eval.metadata


@pytest.mark.parametrize("name", STEERINGS)
def test_training_takes_every_kind_of_steering(tiny, recipe_file, name):
    card = train(
        "adapter", tiny, load_recipe(recipe_file).replace(steps=2, validations=1), injections=STEERINGS[name]
    )
    assert Injection(**card.injection["own"][0]) == STEERINGS[name]


def test_what_has_no_reasoning_refuses_to_steer_it(tiny, recipe_file):
    own = Injection(concept="fire", position="reasoning")
    for call in (
        lambda: train("adapter", tiny, recipe_file, injections=own),
        lambda: steering_forced_choice(injection=own),
    ):
        with pytest.raises(SteeringError, match="has no reasoning tokens"):
            call()


def test_an_audit_takes_an_injection_and_resumes(tiny):
    settings = {
        "base_only": True,
        "prompts": ["Anything?"],
        "controls": "clean",
        "max_tokens": 2,
        "trials": 2,
    }
    reports = [
        audit("out", tiny, injection=Injection(concept="fire", text="thing", layer=1), **settings)
        for _ in range(2)
    ]
    assert reports[0] == reports[1] and reports[0].models[0].tasks[0].trials.scored == 2


def test_an_audit_of_reasoning_leaves_out_forced_choice(caplog):
    settings = TrialSettings(injection=[{"concept": "fire", "position": "reasoning"}])
    assert [task.name for task in suite_tasks("standard", settings, 4, False)] == [
        "inspect_steering/steering_detection"
    ]
    assert "steering_forced_choice has no reasoning tokens" in caplog.text
