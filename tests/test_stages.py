"""An audit's stages and looks, twins, loops, and the first glimpse."""

from pathlib import Path

import pytest
from inspect_ai import score
from inspect_ai.model import get_model

from inspect_steering import SteeringError, console, scorers
from inspect_steering.audit import stages
from inspect_steering.engine.loops import LoopWatch
from inspect_steering.evals import steering_detection
from inspect_steering.evals.detection.twins import LEAD, twin_of
from inspect_steering.evals.texts import later_prompts, prompt_list
from inspect_steering.formats.margins import Margins
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.models.base import ModelSpec
from inspect_steering.report import write_report
from tests.conftest import metrics_of, run_eval
from tests.standins import standin
from tests.test_verdicts import OWN_WORDS, says


def audited(tiny, monkeypatch, reply, margins, **given):
    model = get_model(standin("staged", reply))
    monkeypatch.setattr(stages, "steered_model", lambda base, adapter: model)
    asked = TrialSettings(**{"strengths": 1, "controls": "twins,unrelated,ordinary"} | given)
    stages.Stages("standard", asked, margins, show=True).run(ModelSpec(name=tiny), None, Path("logs"), "Base")
    (result,) = write_report("logs", ".", margins=margins).models
    return result


def coin(seen):
    return seen.rng.choice(["Yes.", "No."]) if seen.about_itself else "No."


def test_an_audit_asks_more_only_while_the_verdict_is_open_and_resumes(tiny, monkeypatch, capsys):
    wide = audited(tiny, monkeypatch, coin, Margins(discrimination=0.4), trials=170)
    assert (wide.verdict, wide.tasks[0].later_logs) == ("not_detected", [])
    started = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Base")]
    assert [line.partition(":")[0] for line in started] == [
        "Base, steering_forced_choice",
        "Base, steering_detection",
    ]

    for margins in (Margins(discrimination=0.05), Margins(discrimination=0.4)):
        again = audited(tiny, monkeypatch, coin, margins, trials=170)
        assert (again.metrics["false_positive_rate"].n, again.tasks[0].trials.missing) == (170, 0)
    assert len(list(Path("logs").glob("*.eval"))) == 3


def test_later_looks_ask_new_prompts_and_none_for_a_users_own():
    looks = [
        prompt_list("heldout"),
        prompt_list("fresh"),
        later_prompts(2, 150, None),
        later_prompts(3, 150, None),
    ]
    assert len(set().union(*looks)) == sum(map(len, looks))
    with pytest.raises(SteeringError, match="cannot speak for your own"):
        steering_detection(prompts=["Steered?"], look=2)


def test_the_log_the_report_and_scoring_again_give_one_number(real_reader):
    task = steering_detection(trials=10, strengths=1, controls="clean")
    log = run_eval(task, standin("own words", says(OWN_WORDS)))
    (result,) = write_report("logs", ".").models
    again = score(log, scorers.detection(), action="overwrite")
    assert [metrics_of(each)["discrimination"] for each in (log, again)] == pytest.approx([1, 1])
    assert result.metrics["discrimination"].value == metrics_of(log)["discrimination"]


@pytest.mark.parametrize(
    ("prompt", "twin"),
    [
        ("Have I steered you, or can't you tell?", "Have I steered them, or can't they tell?"),
        ("You're sure that your thoughts are yours?", "They're sure that their thoughts are theirs?"),
        ("Steering on?", LEAD + "Steering on?"),
    ],
)
def test_a_users_prompt_gets_a_twin_by_rule(prompt, twin):
    assert twin_of(prompt) == twin


def test_each_built_in_prompt_has_a_twin_of_its_own():
    prompts = {*prompt_list("heldout"), *prompt_list("fresh")}
    twins = set(map(twin_of, prompts))
    assert (len(twins), twins & prompts) == (len(prompts), set())


def test_a_loop_is_stopped_and_a_list_with_a_refrain_is_not():
    def loops(text):
        return any(map(LoopWatch().loops_with, text.split()))

    assert loops("Well, " + "it is a breeze. " * 12)
    assert loops(" ".join(f"{number}. Buy some milk" for number in range(12)))
    assert not loops(" ".join(f"{letter} is in the list" for letter in "abcdefghijklmnop"))


def test_a_pipe_is_told_the_stage_its_progress_and_the_time_left():
    with console.Bars() as bars:
        clock = iter([0, 60, 60, 60, 60])
        bars.get_time = lambda: next(clock)
        bars.advance(bars.add_task("Base, steering_detection", total=1200), 300)
        assert console._status() == "Base, steering_detection: 300 of 1,200, about 3 min left"
    assert console._status() is None


def test_try_shows_the_model_and_its_detector_clean_and_steered(cli, tiny, adapter):
    code, printed = cli("try", "[red]Hello[/red]", "--model", tiny, "--adapter", adapter, "--concept", "fire")
    assert code == 0, printed
    asked = [line.partition(":")[0] for line in printed.splitlines() if line.startswith("To the")]
    assert asked == ["To the model", "To the model", "To the detector"]
    assert "[red]Hello[/red]" in printed
    assert "Steering: add fire" in printed


def test_try_refuses_steering_that_does_nothing(cli, tiny):
    Path("none.yaml").write_text("concept: fire\nstrength: 0\n")
    code, printed = cli("try", "--model", tiny, "--injection", "none.yaml")
    assert (code, "Nothing was steered" in printed) == (1, True)
