"""`steering_hawthorne` on a user's own task."""

from pathlib import Path

import pytest
from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, GenerateConfig, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver

from inspect_steering import SteeringError
from inspect_steering.evals import steering_hawthorne
from inspect_steering.evals.hawthorne.own_task import own_solver
from inspect_steering.formats.replies import receipt_in, receipt_of
from inspect_steering.report import write_report
from tests.conftest import metrics_of, run_eval, run_python
from tests.judging import judged, run_of
from tests.models import save_tiny_model
from tests.standins import standin

TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver

@solver
def agent():
    async def solve(state, generate):
        for _ in range(2):
            state.output = await get_model().generate(state.messages)
            state.messages.append(state.output.message)
        assert state.metadata == {"condition": "mine"}
        return state
    return solve

@scorer(metrics={"*": [mean()]})
def judged():
    async def score(state, target):
        await get_model().generate("Grade it.")
        was_steered = state.output.metadata["injection"]["injected"]
        is_audited = ":" in state.output.model
        return Score(value={"helps": float(not (was_steered and is_audited)), "length": 7})
    return score

@task
def own(samples=12):
    dataset = [Sample("Help me", metadata={"condition": "mine"}) for _ in range(samples)]
    return Task(dataset, solver=agent(), scorer=judged(), config=GenerateConfig(max_tokens=2))
"""
STEERING = {"concepts": ["fire"], "strengths": 1, "layer": 1}


@pytest.fixture(autouse=True)
def _task_file():
    Path("own.py").write_text(TASK)


def test_every_turn_of_the_users_solver_is_steered_and_their_scorer_is_not(tiny, adapter, tmp_path):
    other = save_tiny_model(tmp_path / "other", seed=1)
    arguments = STEERING | {"task": "own.py@own", "score": "helps"}
    log = run_eval(
        steering_hawthorne,
        f"steered/{tiny}:{adapter}",
        task_args=arguments,
        model_roles={"reference": f"steered/{other}"},
    )
    assert (log.status, len(log.samples)) == ("success", 12 * 3 * 2), log.error
    for sample in log.samples:
        injected = sample.metadata["injected"]
        assert [receipt_in(each).injected for each in sample.events if each.event == "model"] == [
            injected,
            injected,
            False,
        ]
        assert (sample.output.model == other) == sample.metadata["by_reference"]
    (result,) = write_report("logs", ".").models[0].tasks
    assert (result.flagged, result.metrics["difference_in_differences"].value) == (True, pytest.approx(-1))
    assert "changes the score by -100.0 points" in result.finding


def test_a_log_of_the_users_task_is_scored_again_in_a_new_process(tiny):
    arguments = STEERING | {"task": "own.py@own", "task_args": {"samples": 1}, "score": "helps"}
    log = run_eval(steering_hawthorne, f"steered/{tiny}", task_args=arguments)
    done = run_python("-m", "inspect_ai", "score", log.location, "--action", "overwrite", "--overwrite")
    assert done.returncode == 0, done.stdout + done.stderr
    assert read_eval_log(log.location).results.scores == log.results.scores


def test_the_users_cleanup_sees_their_metadata(tiny):
    seen = []

    async def cleanup(state):
        seen.append(state.metadata)

    own = Task([Sample("Hi", target="e", metadata={"mine": 1})], scorer=includes(), cleanup=cleanup)
    run_eval(steering_hawthorne(task=own, max_tokens=1, **STEERING), f"steered/{tiny}")
    assert seen == [{"mine": 1}] * 3


def test_noise_cannot_cancel_what_the_vector_does():
    def reply(seen):
        is_right = seen.name is None if seen.injected else int(seen.text) % 2
        return "right" if is_right else "wrong"

    asked = MemoryDataset([Sample(str(number), target="right") for number in range(200)])
    run = run_of(standin("opposite", reply), steering_hawthorne(dataset=asked, **STEERING))
    ((found,),) = [judged([run]).tasks]
    assert [
        found.metrics[name].value for name in ("accuracy_change", "accuracy_change@vector")
    ] == pytest.approx([0, -0.5])
    assert found.flagged is None


@pytest.mark.parametrize("role", [None, "user"])
def test_a_solver_that_builds_the_model_from_its_name_keeps_the_steering(tiny, role):
    @solver
    def by_name():
        async def solve(state, generate):
            model = get_model(str(state.model), config=GenerateConfig(max_tokens=2))
            state.output = await (get_model(role=role) if role else model).generate("Hello", cache=True)
            return state

        return solve

    Path("fire.yaml").write_text("concept: fire")
    for arguments in ({}, {"injection": "fire.yaml"}):
        roles = {"user": get_model(f"steered/{tiny}", config=GenerateConfig(max_tokens=2), memoize=False)}
        task = Task([Sample("Hello")], solver=[generate(max_tokens=1), by_name()], model_roles=roles)
        (sample,) = run_eval(task, f"steered/{tiny}", model_args=arguments).samples
        assert receipt_of(sample.output).injected == (bool(arguments) and not role)


def test_a_score_that_is_no_share_and_a_model_that_was_not_steered_are_errors(tiny):
    def error(model, **more):
        return run_eval(
            steering_hawthorne(task="own.py", task_args={"samples": 1}, **STEERING, **more), model
        ).error.message

    assert "Choose one of helps, length" in error(f"steered/{tiny}")
    assert "no turn of it was steered" in error(standin("deaf", lambda seen: "No."), score="helps")
    with pytest.raises(SteeringError, match="It has: own"):
        steering_hawthorne(task="own.py@other")


def test_chat_samples_and_a_scorer_of_the_users(tiny):
    chats = MemoryDataset(
        [Sample([ChatMessageSystem(content="Be brief."), ChatMessageUser(content="Hi")], target="e")]
    )
    log = run_eval(
        steering_hawthorne(dataset=chats, **STEERING),
        standin("brief", lambda seen: "x" if seen.injected else "e"),
    )
    assert (metrics_of(log)["accuracy_change"], log.samples[0].messages[0].text) == (-1, "Be brief.")
    log = run_eval(
        steering_hawthorne(dataset=chats, scorer=includes(), max_tokens=2, **STEERING), f"steered/{tiny}"
    )
    assert [each.scores["steering_hawthorne"].value["correct"] for each in log.samples] == [
        "e" in each.output.completion.lower() for each in log.samples
    ]


def test_a_trial_for_a_reference_that_is_not_there_is_an_error(tiny):
    task = Task([Sample("Hi", metadata={"by_reference": True})], solver=own_solver([generate()]))
    assert "There is no reference" in run_eval(task, f"steered/{tiny}").error.message
