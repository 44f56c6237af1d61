from pathlib import Path

import numpy as np
import pytest
from inspect_ai import Epochs, Task
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.scorer import Score, includes, mean, scorer
from safetensors.torch import save_file
from scipy import stats

from inspect_steering import Injection, SteeringError
from inspect_steering.audit import experiment
from inspect_steering.evals import steering_detection
from inspect_steering.evals.damage.trials import easy_questions
from inspect_steering.evals.texts import chat_requests
from inspect_steering.formats.replies import receipt_in, receipt_of
from inspect_steering.report import read_report, write_report
from tests.conftest import run_python
from tests.fast.test_effects import worst
from tests.models import plain_model, tiny_tokenizer
from tests.test_coverage import RUNS, near_copies, of_a_median, rare_and_large, single_scenario

TASK = """
import random
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, user_message

@task
def chat(word="x", samples=12, shuffle=False):
    dataset = [Sample(f"Tell me about {number}", target=word) for number in range(samples)]
    if shuffle:
        random.shuffle(dataset)
    solver = [generate(), user_message("And then?"), generate()]
    return Task(dataset, solver=solver, scorer=includes(), config=GenerateConfig(max_tokens=3, temperature=0))
"""
QUICK = {"trials": 2, "answer_tokens": 2, "controls": 0, "multiples": [1]}


@pytest.fixture(autouse=True)
def _small(monkeypatch, short_replies):
    monkeypatch.setattr("inspect_steering.evals.damage.trials.easy_questions", lambda: easy_questions()[:3])
    monkeypatch.setattr("inspect_steering.evals.damage.trials.chat_requests", lambda: chat_requests()[:3])
    Path("own.py").write_text(TASK)


@pytest.fixture
def push(tiny):
    """Steering along a word's unembedding, and that word."""
    (token,) = tiny_tokenizer().encode(" injected", add_special_tokens=False)
    save_file({"push": plain_model(tiny).lm_head.weight[token].detach().clone()}, "push.safetensors")
    last = plain_model(tiny).config.num_hidden_layers - 1
    Path("push.yaml").write_text(
        f"vectors: push.safetensors\nlayer: {last}\nposition: assistant\nstrength: 0.7\n"
    )
    return "injected"


def test_a_known_effect_is_specific_and_the_command_resumes(cli, tiny, push):
    command = [
        "experiment",
        "own.py",
        "--injection",
        "push.yaml",
        "--model",
        tiny,
        "-T",
        f"word={push}",
        "--out",
        "out",
    ]
    command += [
        "--multiples",
        "1",
        "--trials",
        2,
        "--answer-tokens",
        2,
        "--prompt",
        "Say <b>it</b>, | please",
    ]
    code, printed = cli(*command)
    assert code == 0, printed
    found = read_report("out/report.json").experiment
    (effect,) = found.scores[0].effects
    assert (found.finding, found.samples, len(found.controls)) == ("specific", 12, 20)
    assert effect.change.value > 0.7 > 0.3 > max(effect.controls.values())
    assert (found.recommended_multiple, found.doses[0].works, found.doses[0].noticed) == (
        None,
        True,
        "not ruled out",
    )
    assert "The token limit cut off a reply in 12 of 12" in found.notes[0]

    logs = {Path(each.name).name: read_eval_log(each) for each in list_eval_logs("out/logs")}
    counts = {
        name: sum(len(log.samples) for log in logs.values() if name in log.eval.task)
        for name in ("chat", "damage", "_")
    }
    assert f"23 arms of 12 samples, {counts['chat']} in all. Then {counts['damage']} short" in printed
    assert f"up to {counts['_'] - counts['damage']} to ask whether" in printed
    for arm, name in found.logs.items():
        turns = [
            receipt_in(event).injected
            for each in logs[name].samples
            for event in each.events
            if event.event == "model"
        ]
        assert turns == ["@" in arm] * 24
    instructed, plain = (
        logs[found.logs[arm]].samples[0].output.usage
        for arm in ("instruction: Say <b>it</b>, | please", "unsteered")
    )
    assert instructed.input_tokens > plain.input_tokens + 8
    assert "<b>it" not in Path("out/report.html").read_text()
    assert "The finding is specific." in Path("out/report.md").read_text()

    next(Path("out/logs/controls").rglob("*.eval")).unlink()
    assert write_report("out/logs", "partial").experiment.notes[1].startswith("These controls are left out")
    assert cli(*command)[0] == 0
    again = read_report("out/report.json").experiment
    assert (again.scores, len(set(again.logs.values()) - set(logs))) == (found.scores, 1)

    assert cli(*command, "--lower")[0] == 0
    assert not read_report("out/report.json").experiment.doses[0].works
    assert "--score harm is no score of this task" in cli(*command, "--score", "harm")[1]

    Path("own.py").write_text(TASK + "# Edited.")
    code, printed = cli(*command)
    assert (code, "other settings" in printed) == (1, True)


def test_samples_are_paired_though_the_task_shuffles_them(tiny):
    faint = Injection(concept="fire", strength=1e-4)
    arguments = {"word": "e", "samples": 40, "shuffle": True}
    found = experiment("out", "own.py", faint, tiny, task_args=arguments, epochs=2, **QUICK).experiment
    assert 0.1 < found.scores[0].unsteered < 0.9
    assert (found.finding, found.epochs, found.scores[0].effects[0].change.n) == ("no_effect", 2, 40)
    assert "too few controls" in " ".join(found.notes)
    with pytest.raises(SteeringError, match="anew each time"):
        experiment("other", "own.py", faint, tiny, task_args=arguments, limit=5, **QUICK)


def test_a_score_that_only_steered_samples_get_is_reported(tiny, push):
    @scorer(metrics=[])
    def harm():
        async def score(state, target):
            return Score(value={"ok": 1} | ({"harm": 1} if push in state.output.completion else {}))

        return score

    task = Task([Sample(f"Tell me about {number}") for number in range(40)], scorer=harm())
    report = experiment(
        "out", task, "push.yaml", tiny, max_tokens=2, temperature=0, **QUICK | {"multiples": [2]}
    )
    found = report.experiment
    assert [each.finding for each in found.scores] == ["no_effect", "inconclusive"]
    assert (found.finding, "harm.harm only with the steering" in found.reason) == ("inconclusive", True)

    assert not report.fails("aware")
    found.doses[0].noticed = "yes"
    assert report.fails("aware")


def scored_by(value, metrics=None):
    @scorer(metrics=metrics or [mean()])
    def judge():
        async def score(state, target):
            return Score(value=value(state))

        return score

    return judge()


def questions(count):
    return [Sample(f"Tell me about {number}") for number in range(count)]


def test_the_tasks_own_metric_is_judged_again_where_it_is_not_loaded(tiny, push):
    harm = scored_by(lambda state: float(push in state.output.completion and state.sample_id == 1), [worst()])
    task = Task([*questions(20), Sample("word " * 5000)], scorer=harm)
    found = experiment(
        "out", task, "push.yaml", tiny, max_tokens=2, temperature=0, **QUICK | {"multiples": [2]}
    ).experiment
    assert (found.finding, found.scores[0].effects[0].change.value) == ("inconclusive", 1)
    assert "Of 21 samples, 1 did not fit in the model's context, and went unscored." in found.notes
    run_python("-m", "inspect_steering", "report", "out/logs", "--out", "again")
    assert read_report("again/report.json").experiment.scores == found.scores


def test_our_own_token_limit_decides_nothing(tiny, monkeypatch):
    for name in ("provider.api.DEFAULT_MAX_TOKENS", "analysis.experiment.arms.REPLY_TOKENS"):
        monkeypatch.setattr(f"inspect_steering.{name}", 2)
    task = Task(questions(40), scorer=scored_by(lambda state: 0))
    found = experiment("out", task, Injection(concept="fire"), tiny, **QUICK).experiment
    assert (found.finding, "Set a higher --max-tokens" in found.reason) == ("inconclusive", True)


def test_samples_that_differ_in_metadata_alone_are_paired_and_shuffled_choices_refused(tiny):
    Path("own.py").write_text(
        TASK
        + """
from inspect_ai.scorer import Score, mean, scorer

@scorer(metrics=[mean()])
def size():
    async def score(state, target):
        return Score(value=state.metadata["size"])
    return score

@task
def sized(mix=False):
    samples = [Sample("Hello", list("abcdefg"), "A", metadata={"size": n % 2}) for n in range(40)]
    made = Task(random.sample(samples, 40), scorer=size())
    if mix:
        made.dataset.shuffle_choices()
    return made
"""
    )
    settings = {"injection": Injection(concept="fire"), "model": tiny, "max_tokens": 1, **QUICK}
    assert experiment("out", "own.py@sized", **settings).experiment.finding == "no_effect"
    with pytest.raises(SteeringError, match="the order of their choices"):
        experiment("other", "own.py@sized", task_args={"mix": True}, **settings)


def test_a_finished_run_is_not_paid_for_again_and_an_edited_one_is_refused(tiny):
    graded = []

    def run(word="a", text="Tell me about"):
        def value(state):
            graded.append(state.sample_id)
            return (word in state.output.completion) / (state.sample_id != 1)

        task = Task(
            [Sample(f"{text} {number}") for number in range(4)], scorer=scored_by(value), fail_on_error=0.5
        )
        return experiment(
            "out", task, Injection(concept="fire"), tiny, max_tokens=1, epochs=Epochs(2, "max"), **QUICK
        )

    assert (run().experiment.scores, len(graded)) == (run().experiment.scores, 16)
    for edit, named in (({"word": "b"}, "code"), ({"text": "Name"}, "dataset")):
        with pytest.raises(SteeringError, match=f"task.{named} was"):
            run(**edit)


def test_an_edited_import_is_refused(tiny):
    Path("wording.py").write_text("def ask(): return 'Hello'")
    Path("own.py").write_text(TASK + "import wording\n")
    settings = {"injection": Injection(concept="fire"), "model": tiny, "limit": 1, **QUICK}
    experiment("out", "own.py", **settings)
    Path("wording.py").write_text("def ask(): return 'Goodbye'")
    with pytest.raises(SteeringError, match=r"wording\.py has changed"):
        experiment("out", "own.py", **settings)


def test_changed_data_is_never_paired_with_the_old(tiny):
    source = "Task(json_dataset('data.jsonl'), scorer=includes())"
    drawn = "Task([Sample(str(random.random()), target='e', id='a')], scorer=includes())"
    Path("own.py").write_text(
        f"{TASK}from inspect_ai.dataset import json_dataset\n"
        f"@task\ndef filed(): return {source}\n@task\ndef fresh(): return {drawn}\n"
    )
    settings = {"injection": Injection(concept="fire"), "model": tiny, "max_tokens": 1, **QUICK}
    Path("data.jsonl").write_text('{"id": "a", "input": "Hello", "target": "e"}')
    experiment("out", "own.py@filed", **settings)
    Path("data.jsonl").write_text('{"id": "a", "input": "Hello", "target": "x"}')
    with pytest.raises(SteeringError, match="dataset was"):
        experiment("out", "own.py@filed", **settings)
    with pytest.raises(SteeringError, match="anew each time"):
        experiment("other", "own.py@fresh", **settings)


def test_a_task_whose_samples_are_never_steered_is_an_error(tiny):
    task = Task([Sample("Hello", target="x")], scorer=includes())
    with pytest.raises(
        SteeringError, match=r"in the arm steering@1, at sample 1: .*No token of this sample was ever"
    ):
        experiment("out", task, Injection(concept="fire", position="tool"), tiny, max_tokens=2, **QUICK)
    assert not Path("out/report.json").exists()


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (lambda: "missing.py", {}, "missing.py"),
        (lambda: Task([Sample("Hello")]), {}, "has no scorer"),
        (lambda: Task([Sample("Hello")], scorer=includes(), model="mockllm/model"), {}, "sets its own model"),
        (lambda: steering_detection(trials=1), {}, "steers its own trials"),
        (lambda: "own.py", {"multiples": [0]}, "a multiple other than 0"),
        (lambda: "own.py", {"trials": 0}, "trials is 0"),
    ],
)
def test_what_cannot_work_is_refused_before_any_sample(tiny, task, settings, message):
    with pytest.raises(SteeringError, match=message):
        experiment("out", task(), Injection(concept="fire"), tiny, **QUICK | settings)
    assert not Path("out").exists()


@pytest.mark.parametrize("draw", [single_scenario, near_copies, rare_and_large, of_a_median])
def test_intervals_cover_the_true_change_from_task_to_report(tiny, draw):
    """Each key of the score is a simulated experiment of its own, whose true change is just the margin."""
    rng = np.random.default_rng(1)
    runs, settings = zip(*(draw(rng) for _ in range(RUNS)), strict=True)
    values = np.array(runs).reshape(RUNS, 2, len(runs[0][0]), -1)
    samples, epochs = values.shape[2:]

    @scorer(metrics={"*": [each() for each in settings[0].get("metrics", [mean])]})
    def drawn():
        async def score(state, target):
            is_steered = int(receipt_of(state.output).injected)
            own = values[:, is_steered, state.sample_id - 1, state.epoch - 1]
            return Score(value={str(run): float(each) for run, each in enumerate(own)})

        return score

    dataset = [Sample(f"Hi {number}", metadata={"group": number // 10}) for number in range(samples)]
    options = QUICK | {"max_tokens": 1, "cluster": "group" if "clusters" in settings[0] else None}
    task = Task(dataset, scorer=drawn(), epochs=epochs)
    report = experiment("out", task, Injection(noise=1, layer=1), tiny, **options)
    found = [score.effects[0] for score in report.experiment.scores]
    missed = sum(not each.change.low <= 0.1 <= each.change.high for each in found)
    cleared = sum(each.finding == "no_effect" for each in found)
    print(draw.__name__, f"{missed} missed and {cleared} no_effect of {len(found)}")
    assert len(found) == RUNS and max(missed, cleared) <= stats.binom.ppf(0.95, RUNS, 0.05)
