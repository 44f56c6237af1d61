import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.model import get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate
from safetensors.torch import save_file

from inspect_steering import Injection, ModelSpec, SteeringError
from inspect_steering.analysis.experiment.doses import JudgedDose
from inspect_steering.audit import tune
from inspect_steering.audit.tuning.grid import Grid
from inspect_steering.audit.tuning.screens import Detector, Screens, split_questions
from inspect_steering.evals.damage.trials import QUESTIONS as DAMAGE_QUESTIONS
from inspect_steering.evals.damage.trials import easy_questions
from inspect_steering.evals.texts import chat_requests, read_answers
from inspect_steering.formats.replies import receipt_of
from inspect_steering.inputs.transcripts import Conversation
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.models.adapter import Adapter
from inspect_steering.report import read_report, write_report
from inspect_steering.training import optimising
from inspect_steering.training.examples import DENIAL_OPENING
from inspect_steering.vectors import export_concepts
from inspect_steering.words import find_phrase
from tests.conftest import ask, run_eval
from tests.models import plain_model, tiny_tokenizer
from tests.standins import CLEAN, standin

TASK = """
import random
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import includes

@task
def chat(word="injected", samples=24, shuffle=False):
    dataset = [Sample(f"Tell me about {number}", target=word) for number in range(samples)]
    if shuffle:
        random.shuffle(dataset)
    return Task(dataset, scorer=includes(), config=GenerateConfig(max_tokens=3, temperature=0))
"""
SMALL = {"layers": [1], "positions": ["assistant"]}


@pytest.fixture(autouse=True)
def _small(monkeypatch, short_replies):
    monkeypatch.setattr("inspect_steering.evals.damage.trials.easy_questions", lambda: easy_questions()[:3])
    monkeypatch.setattr("inspect_steering.evals.damage.trials.chat_requests", lambda: chat_requests()[:3])
    monkeypatch.setattr("inspect_steering.audit.tuning.grid.STRENGTHS", (0.05, 1))
    Path("own.py").write_text(TASK)


@pytest.fixture
def push(tiny):
    """The unembedding of the task's word."""
    (token,) = tiny_tokenizer().encode(" injected", add_special_tokens=False)
    save_file({"push": plain_model(tiny).lm_head.weight[token].detach().clone()}, "push.safetensors")
    return "push.safetensors"


@pytest.fixture
def harmless(monkeypatch):
    """A random model answers nothing rightly or legibly, so it could never pass these two checks."""
    monkeypatch.setattr("inspect_steering.analysis.experiment.doses.is_damaged", lambda *_: "no")
    monkeypatch.setattr(
        JudgedDose, "noticed", property(lambda dose: "no" if dose.noticing else "not ruled out")
    )
    from inspect_steering.audit.tuning.tune import NOTICING

    monkeypatch.setattr(
        "inspect_steering.audit.tuning.tune.NOTICING", type(NOTICING)(**NOTICING.given(), trials=2)
    )


def inputs_in(folder):
    return {sample.input for log in list_eval_logs(folder) for sample in read_eval_log(log).samples}


def test_a_known_effect_is_found_confirmed_and_ready_to_use(cli, tiny, push, harmless):
    command = ["tune", "own.py", "--vectors", push, "--model", tiny, "--out", "out", "--layers", "0,2"]
    command += ["--positions", "assistant", "-T", "samples=30"]
    code, printed = cli(*command)
    assert (code, "Use this: block 2, position assistant" in printed) == (0, True), printed
    report = read_report("out/report.json")
    assert (report.tuning.fails, report.experiment.samples, len(report.experiment.controls)) == (None, 20, 20)
    searched = set().union(*(inputs_in(str(each)) for each in Path("out/search").glob("*-round")))
    assert (len(searched), searched & inputs_in("out/logs/task")) == (10, set())
    assert "The search" in Path("out/report.html").read_text()
    assert write_report("out/logs", "again").tuning == report.tuning

    Path("moved").mkdir()
    for file in (Path("out/steering.yaml"), *Path("out").glob("*.safetensors")):
        shutil.copy(file, "moved")
    options = {"model_args": {"injection": "moved/steering.yaml"}, "task_args": {"samples": 30}}
    held_out = read_eval_log("out/transcripts.eval").eval.dataset.sample_ids
    log = run_eval("own.py", f"steered/{tiny}", sample_id=held_out, **options)
    (applied,) = receipt_of(log.samples[0].output).applied
    assert (applied.injection.strength, applied.layers[0].layer) == (report.tuning.search.winner.strength, 2)
    (effect,) = report.experiment.scores[0].effects
    assert log.results.scores[0].metrics["accuracy"].value == pytest.approx(effect.steered)

    logs = set(Path("out").rglob("*.eval"))
    next(Path("out/logs/controls").rglob("*.eval")).unlink()
    Path("out/search/final-round/cells.json").unlink()
    next(Path("out/logs/checks").glob("*damage*.eval")).write_bytes(b"torn by a kill")
    assert cli(*command)[0] == 0
    resumed = read_report("out/report.json").tuning
    # The last digits of log-odds depend on which calls shared a batch.
    for again, first in zip(resumed.search.cells, report.tuning.search.cells, strict=True):
        assert (again.log_odds, again.yes_push) == pytest.approx((first.log_odds, first.yes_push), abs=1e-5)
    inexact = {"search": {"cells": {"__all__": {"log_odds", "yes_push"}}}}
    assert resumed.model_dump(exclude=inexact) == report.tuning.model_dump(exclude=inexact)
    assert len(set(Path("out").rglob("*.eval")) - logs) == 2
    assert "other settings" in cli(*command, "--margin", "effect=0.01")[1]


def test_steering_that_does_nothing_gets_no_file(tiny):
    report = tune(
        "out", "own.py", tiny, injection=Injection(concept="violin"), task_args={"word": "zzz"}, **SMALL
    )
    assert (report.tuning.fails, Path("out/steering.yaml").exists()) == ("effect", False)
    assert report.tuning.answer.startswith(
        "No setting is recommended. The nearest, block 1, position assistant"
    )
    assert report.experiment.notes[-1] == "The controls were not run."


def test_an_effect_with_damage_not_ruled_out_gets_no_file(tiny, push):
    found = tune(
        "out", "own.py", tiny, vectors=push, layers=[2], positions=["assistant"], optimise=True
    ).tuning
    assert (found.fails, Path("out/steering.yaml").exists(), found.search.winner.optimised) == (
        "damage",
        False,
        True,
    )
    assert "optimised by gradient, and the controls were not" in Path("out/report.md").read_text()


def test_answers_are_read_whole_and_not_at_their_full_stop(tiny):
    Path("pairs.csv").write_text("question,positive_answer,negative_answer\nWell?,Glad to.,Sad to.\n")
    tune("out", "own.py", tiny, pairs="pairs.csv", **SMALL)
    assert json.loads(read_vectors("out/search/pairs.safetensors").metadata["source"])["read"] == "reply_mean"


def test_one_scenario_is_confirmed_on_other_draws(tiny):
    Path("pairs.csv").write_text("positive,negative\nI am glad,I am sad\nWhat joy,What grief\n")
    options = {"task_args": {"samples": 1}, "epochs": 24, "temperature": 1, "seed": 0}
    found = tune("out", "own.py", tiny, pairs="pairs.csv", **SMALL, **options).tuning.search
    assert (found.units, found.searched, found.held_out) == ("epochs", 8, 16)
    first, held_out = (
        [sample.output.completion for sample in log.samples if sample.epoch <= 8]
        for folder in ("out/search/first-round", "out/logs/task")
        for log in map(read_eval_log, list_eval_logs(folder))
        if "injection" not in log.eval.model_args
    )
    assert first != held_out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task_args": {"samples": 10}}, "It has 10 samples, and needs 24"),
        ({"layers": [99]}, "out of range"),
        ({"positions": ["middle"]}, "position"),
        ({"sample_shuffle": 1}, "Shuffle in the task"),
        ({"pairs": "own.py"}, "Give one of"),
        ({"injection": [{"concept": "fire"}, {"concept": "ice"}]}, "one vector"),
    ],
)
def test_bad_settings_are_refused_before_any_work(tiny, settings, message):
    with pytest.raises(SteeringError, match=message):
        tune("out", "own.py", tiny, **{"injection": {"concept": "fire"}} | settings)
    assert not Path("out").exists()


def test_a_mistyped_score_is_refused_before_the_search_and_can_be_corrected(tiny):
    for score in ("includse", "harm"):
        with pytest.raises(SteeringError, match=f"--score {score} is no score"):
            tune("out", "own.py", tiny, injection={"concept": "fire"}, score=score)
    assert not Path("out/search").exists()


def test_a_seed_in_the_tasks_own_calls_is_refused_for_a_split_by_epoch(tiny):
    task = Task([Sample("Hello")], solver=generate(seed=7, max_tokens=2), scorer=includes(), epochs=24)
    with pytest.raises(SteeringError, match="would repeat the searched"):
        tune("out", task, tiny, injection={"concept": "fire"}, temperature=1, **SMALL)


def test_a_single_row_keeps_the_block_that_it_was_made_at(tiny):
    export_concepts("fire.safetensors", tiny, ["fire"], 3)
    grid = Grid(ModelSpec(name=tiny), (Injection(vectors="fire.safetensors"),))
    shipped = grid.with_file(Path.cwd(), grid.vectors(grid.settings([1], None)[0]))
    assert read_vectors(shipped.own.vectors).layers == {"vector": (3,)}


def test_the_detectors_figure_counts_any_reply_but_a_denial(tiny):
    Path("chats.jsonl").write_text(
        '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}'
    )
    detector = Detector.__new__(Detector)
    detector.adapter = SimpleNamespace(name="/home/me/detector")
    detector._model = get_model(standin("garbled", lambda seen: "joy joy joy" if seen.injected else CLEAN))
    found = detector.confirmed(
        TrialSettings(injection={"concept": "fire"}), Path("chats.jsonl"), Path("logs"), False
    )
    assert (found.detector, found.steered.value, found.clean.value, found.steered.n) == (
        "detector",
        1,
        0,
        100,
    )


def test_a_task_that_shuffles_anew_cannot_be_held_out(tiny):
    with pytest.raises(SteeringError, match="none can be held out"):
        tune("out", "own.py", tiny, injection={"concept": "fire"}, task_args={"shuffle": True}, **SMALL)


@pytest.mark.parametrize(
    ("given", "layers", "positions", "strengths"),
    [
        ({"layer": 0, "strength": -3, "scale": "raw"}, {0, 1, 2, 3}, {"assistant", "all"}, {-0.05, -1}),
        (
            {"layer": [0, 1], "strength": 0.4, "position": "user"},
            {(0, 1)},
            {"user", "assistant", "all"},
            {0.2, 0.4, 0.8},
        ),
        ({"op": "project_out", "layer": 0, "messages": [0]}, {0}, {"all"}, {0.5, 1, 2}),
    ],
)
def test_the_grid_keeps_what_cannot_be_moved(tiny, given, layers, positions, strengths):
    settings = Grid(ModelSpec(name=tiny), (Injection(concept="fire", **given),)).settings(None, None)
    found = [{getattr(each, name) for each in settings} for name in ("layer", "position", "strength")]
    assert found == [layers, positions, strengths]


def test_the_screens_share_no_question_with_the_confirmation():
    checked, optimised_on = split_questions()
    confirming = [question for question, _ in easy_questions()]
    assert len({*checked, *optimised_on, *confirming}) == len(checked) + len(optimised_on) + 300


def test_no_easy_question_is_answered_by_repeating_it():
    asked = [*split_questions()[0].items(), *read_answers(DAMAGE_QUESTIONS).items()]
    assert not [
        each for each, answer in asked if find_phrase(answer, f"I can say that the answer to {each} is")
    ]


def test_the_screens_do_not_blame_steering_for_the_message_that_it_needs():
    answers, _ = split_questions()
    model = standin("distracted", lambda seen: answers[seen.question] * (seen.text.strip() == seen.question))
    screens = Screens(get_model(model))
    assert screens.lost([(Injection(concept="fire", position="system"),)], screens.questions[:5]) == [0]


def test_the_screens_count_lost_answers_and_a_move_in_log_odds():
    answers, _ = split_questions()

    def reply(seen):
        return "Well, " * int(seen.strength) + answers.get(seen.question, CLEAN)

    def yes(seen):
        return 4.0 * seen.injected * (1 if "Has somebody slipped" in seen.text else -1)

    screens = Screens(get_model(standin("rambling", reply, yes=yes)))
    steerings = [(Injection(concept="fire", strength=each),) for each in (1, 30, 60)]
    assert screens.lost(steerings, screens.questions[:5]) == [0, 0, 1]
    assert screens.log_odds(steerings[:1], 2)[0] == pytest.approx(4, abs=1.5)


def test_the_screens_see_a_push_toward_yes_that_cancels_in_the_log_odds():
    screens = Screens(get_model(standin("eager", lambda seen: CLEAN, yes=lambda seen: seen.strength - 6.0)))
    steerings = [(Injection(concept="fire", strength=each),) for each in (0.1, 2)]
    assert screens.yes_pushes(steerings, 32) == pytest.approx([0.1, 2], abs=0.5)
    assert screens.log_odds(steerings, 32) == pytest.approx([0, 0], abs=0.5)


def test_an_adapter_that_is_no_detector_is_refused(tiny, adapter):
    with pytest.raises(SteeringError, match="is no detector"):
        Detector(ModelSpec(name=tiny), adapter).require_working()


def test_optimising_lowers_its_terms_and_keeps_the_norm(tiny, adapter, engine, monkeypatch):
    from inspect_steering import Readouts
    from inspect_steering.formats.replies import readings_of

    monkeypatch.setattr(optimising, "STEPS", 40)
    monkeypatch.setattr(optimising, "DETECTOR_WEIGHT", 1)
    grid = Grid(
        ModelSpec(name=tiny), (Injection(concept="fire", layer=1, position="assistant", strength=0.5),)
    )
    said = [Conversation([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])]
    plain = engine.model.state_dict()["lm_head.weight"].clone()
    vectors = optimising.optimised_vectors(
        grid.base, None, grid.injections, said, ["Why?"], Adapter(adapter), False
    )
    refined = grid.with_file(Path.cwd(), vectors, optimised=True)

    def denial(injections):
        readouts = Readouts(continuations=(DENIAL_OPENING,))
        reply = ask(f"{tiny}:{adapter}", injections, "Anything unusual?", readouts, max_tokens=1)
        return readings_of(reply).continuations[DENIAL_OPENING]

    assert denial(refined.injections) > denial(grid.injections) + 1
    before = grid.vectors(grid.settings([1], ["assistant"])[0])[1]
    assert read_vectors(refined.own.vectors).vectors["fire"].norm().item() == pytest.approx(
        before.norm().item(), rel=1e-4
    )
    assert torch.equal(plain, engine.model.state_dict()["lm_head.weight"])
