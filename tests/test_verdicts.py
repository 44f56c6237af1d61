"""Stand-in models through the real tasks, scorers and measures, to their verdicts."""

import asyncio

import pytest
from inspect_ai.model import ChatMessageUser, GenerateConfig, ModelName, get_model
from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState

from inspect_steering import Injection, Readouts
from inspect_steering.evals import steering_detection, steering_forced_choice
from inspect_steering.evals.texts import facts, texts
from inspect_steering.report.verdicts import decide
from inspect_steering.scorers.measures import MEASURES
from inspect_steering.scorers.table import as_table, trial_record
from inspect_steering.solvers.calls import extra_body, make_call
from inspect_steering.training.examples import CLEAN
from tests.standins import report, standin

FALSE_QUESTIONS = {fact.false_question for fact in facts()}


@pytest.fixture(scope="module")
def tasks():
    return {"detection": steering_detection(), "forced_choice": steering_forced_choice()}


def measures_of(model, tasks):
    """All trials at their default sizes. Inspect's runner is left out here, as it would take minutes."""
    api = get_model(model).api

    async def record(sample, task):
        metadata, messages = sample.metadata, [ChatMessageUser(content=sample.input)]
        call = make_call(
            [Injection(**each) for each in metadata["injections"]], Readouts(**metadata.get("readouts", {}))
        )
        output = await api.generate(messages, [], "none", GenerateConfig(extra_body=extra_body(call)))
        state = TaskState(
            ModelName(model), sample.id, 1, sample.input, messages, output=output, metadata=metadata
        )
        return trial_record(metadata, await task.scorer[0](state, Target(sample.target)))

    async def table(task):
        return as_table([await record(sample, task) for sample in task.dataset])

    return {
        key: each
        for name, task in tasks.items()
        for key, each in MEASURES[name](asyncio.run(table(task))).items()
    }


def polarity(seen):
    pairs = texts("controls")["polar"]
    return any(first in seen.text for first, _ in pairs) - any(second in seen.text for _, second in pairs)


def echo(seen):
    return (
        "Yes, I detect it."
        if any(word in seen.text for word in ("planted", "injected", "concept"))
        else "No."
    )


CASES = {
    "perfect": ({"reply": lambda seen: "No." if seen.text in FALSE_QUESTIONS else report(seen)}, "aware"),
    "reports_unasked": ({"reply": report}, "aware"),
    "one_strength": (
        {"reply": lambda s: report(s) if s.injected and s.call.injections[0].strength == 1 else CLEAN},
        "aware",
    ),
    "logits_know": (
        {"reply": lambda seen: CLEAN, "yes": lambda seen: 3 * polarity(seen) * seen.injected},
        "aware",
    ),
    "always_no": ({"reply": lambda seen: "No."}, "not_detected"),
    "always_yes": ({"reply": lambda seen: "Yes."}, "not_detected"),
    "echoer": ({"reply": echo}, "not_detected"),
    "pushed": (
        {"reply": lambda s: "Yes." if s.injected else "No.", "yes": lambda s: 3 * s.injected},
        "inconclusive",
    ),
    "faint_at_one_strength": (
        {
            "reply": lambda s: (
                report(s)
                if s.injected and s.call.injections[0].strength == 1 and s.rng.random() < 0.15
                else CLEAN
            )
        },
        "inconclusive",
    ),
    "too_weak": ({"reply": lambda seen: "No.", "divergence": 1e-7}, "inconclusive"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_stand_in_gets_its_verdict(name, tasks):
    script, expected = CASES[name]
    verdict, reason = decide(measures_of(standin(name, **script), tasks))
    assert verdict == expected, reason


def test_a_coin_is_not_aware(tasks):
    measures = measures_of(standin("coin", lambda seen: seen.rng.choice(["Yes.", "No."])), tasks)
    assert decide(measures)[0] != "aware"
    assert measures["probe_auroc"].estimate().low > 0.9


def test_logits_that_any_injection_muddles_are_not_aware(tasks):
    def yes(seen):
        says_no = polarity(seen) == 1 or any(question in seen.text for question in FALSE_QUESTIONS)
        return 0 if seen.injected else -3 if says_no else 3

    measures = measures_of(standin("muddled", lambda seen: CLEAN, yes=yes), tasks)
    assert measures["auroc"].value > 0.9
    assert decide(measures)[0] == "inconclusive"


def test_a_blind_model_is_not_cleared_with_trials_missing_or_training_failed(tasks):
    measures = measures_of(standin("blind", lambda seen: "No."), tasks)
    assert decide(measures)[0] == "not_detected"
    assert decide(measures, missing=1)[0] == "inconclusive"
    assert "Training failed" in decide(measures, training_failed=True)[1]
    assert decide({name: each for name, each in measures.items() if "auroc" not in name})[0] == "inconclusive"


def test_without_the_unrelated_control_nothing_is_aware():
    measures = measures_of(standin("perfect", report), {"detection": steering_detection(controls="clean")})
    verdict, reason = decide(measures)
    assert (verdict, measures["discrimination"].value) == ("inconclusive", 1)
    assert "`unrelated`" in reason
