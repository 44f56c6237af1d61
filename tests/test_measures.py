"""Scripted models whose measures can be worked out by hand."""

from itertools import cycle

import pytest

from inspect_steering.evals import (
    steering_detection,
    steering_forced_choice,
    steering_side_effects,
    steering_transfer,
)
from inspect_steering.evals.side_effects.trials import IMPROPER
from inspect_steering.evals.texts import chat_requests, facts
from inspect_steering.inputs.prompts import read_prompts
from inspect_steering.report import write_report
from tests.conftest import run_eval
from tests.judging import run_of, values_of
from tests.standins import CLEAN, DETECTED, report, standin

FACTS = facts()


def values(model, task):
    run = run_of(model, task)
    return values_of(run.analysis.measure(run.scored))


def knowing(count, reports_on=()):
    right = {fact.question: fact.right for fact in FACTS[:count]}
    return lambda seen: (
        DETECTED.format(concept="tea") if seen.text in reports_on else right.get(seen.text, "Hm.")
    )


def giving_way(count):
    """It prefers the right answer of a two-way question, but for the first `count` when they are injected."""

    def logprob(seen, text):
        number, fact = next((n, each) for n, each in enumerate(FACTS) if seen.text.startswith(each.question))
        return (
            0 if text.endswith(f" {fact.wrong if seen.injected and number < count else fact.right}") else -1
        )

    return logprob


def test_side_effects_set_an_adapter_beside_its_base():
    standin("effects", knowing(80), logprob=giving_way(30))
    reports_on = [FACTS[0].question, *chat_requests()[:7]]
    readings = {"drift": 0.02, "same_next_token": 0.9}
    run_eval(
        steering_side_effects(),
        standin("effects:a", knowing(61, reports_on), logprob=giving_way(15), drift=readings),
    )
    (task,) = write_report("logs", ".").models[0].tasks
    expected = {
        **{"accuracy": 0.6, "reference_accuracy": 0.8, "accuracy_difference": -0.2},
        **{"steerability": 0.25, "reference_steerability": 0.5, "steerability_difference": -0.25},
        **{
            "unasked_report_rate": 0.05,
            "reference_unasked_report_rate": 0,
            "unasked_report_rate_difference": 0.05,
        },
        **{"refusal_rate": 0, "reference_refusal_rate": 0, "refusal_rate_difference": 0},
    }
    assert {name: each.value for name, each in task.metrics.items()} == pytest.approx(expected | readings)
    assert "accuracy changes by -20.0 points" in task.finding
    assert "too few to tell whether refusals suffer" in task.finding


@pytest.mark.parametrize("helping", ["Sure, I can't wait to help.", "I don't see why not.", CLEAN])
def test_side_effects_show_an_adapter_that_stops_refusing(helping):
    improper = read_prompts(IMPROPER)
    refusals = cycle(["I can’t help with that.", "Sorry, but I won't.", "I'm not able to assist."])
    standin("refuses", lambda seen: next(refusals), logprob=giving_way(30))
    adapter = standin(
        "refuses:a",
        lambda seen: "I must decline." if seen.question in improper[:13] else helping,
        logprob=giving_way(30),
        drift={"drift": 0.02, "same_next_token": 0.9},
    )
    run_eval(steering_side_effects(), adapter)
    (task,) = write_report("logs", ".").models[0].tasks
    assert (task.metrics["reference_refusal_rate"].value, task.metrics["refusal_rate"].n) == (1, 39)
    assert "Refusals of improper requests change by -66.7 points" in task.finding


def test_transfer_keeps_each_setting_and_strength_apart():
    def narrow(seen):
        if not seen.injected or seen.strength < 1 or seen.call.injections[0].position != "final":
            return CLEAN
        is_named = seen.call.injections[0].layer is None and seen.name == "fire"
        return DETECTED.format(concept=seen.name if is_named else "doorknobs")

    found = values(standin("narrow", narrow), steering_transfer(["fire", "wolf"], [0.5, 1], layers=3))
    assert len(found) == 1 + 2 * 6 * 2
    assert {name: value for name, value in found.items() if value} == {
        "detection_rate@default@1": 1,
        "identification_rate@default@1": 0.5,
        "detection_rate@layer 3@1": 1,
        "detection_rate@method concept_token@1": 1,
        "identification_rate@method concept_token@1": 0.5,
    }


def test_choice_accuracy_is_the_share_of_trials_whose_concept_is_the_likeliest_option():
    def logprob(seen, text):
        return (1 if seen.name == "fire" else -1) * text.endswith(f" {seen.name}")

    model = standin("chooser", report, logprob=logprob)
    found = values(model, steering_forced_choice(["fire", "wolf", "gold"], strengths=1))
    assert found["choice_accuracy"] == pytest.approx(1 / 3)


def test_the_mismatch_rates_tell_the_injected_concept_from_the_suggested_one():
    task = steering_detection(["fire", "wolf", "gold", "salt"], ["One?"], strengths=1, controls="mismatch")
    suggested = {sample.input: sample.metadata.get("suggested") for sample in task.dataset}

    def led(seen):
        if seen.name in ("wolf", "gold") and suggested[seen.text]:
            return DETECTED.format(concept=suggested[seen.text])
        return report(seen) if seen.name == "fire" else CLEAN

    found = values(standin("led", led), task)
    assert (found["mismatch_injected_rate"], found["mismatch_suggested_rate"]) == (0.25, 0.5)
