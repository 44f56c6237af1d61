"""The findings of an experiment, on scores whose truth is known."""

from functools import cache
from tempfile import mkdtemp

import numpy as np
import pytest
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import recompute_metrics
from inspect_ai.scorer import SampleScore, Score, accuracy, mean, metric, scorer, stderr

from inspect_steering.analysis.experiment.arms import ArmLog
from inspect_steering.analysis.experiment.doses import JudgedDose, best_dose
from inspect_steering.analysis.experiment.effects import EffectTest, overall
from inspect_steering.analysis.experiment.resampling import choose_units
from inspect_steering.analysis.experiment.task_scores import TaskScores
from inspect_steering.analysis.verdict import Decision, rules
from inspect_steering.formats.records import OWN_VECTOR, Design
from inspect_steering.formats.report import ScoreResult
from inspect_steering.report.experiment.wording import finding_reason, recommendation
from tests.conftest import run_eval
from tests.standins import standin

OWN = "steering@1"


@metric
def worst():
    def compute(scores: list[SampleScore]) -> float:
        return max(each.score.as_float() for each in scores)

    return compute


@metric
def middle():
    def compute(scores: list[SampleScore]) -> float:
        return float(np.median([each.score.as_float() for each in scores]))

    return compute


@cache
def template(*metrics):
    @scorer(metrics=[each() for each in metrics], name="s")
    def judge():
        async def score(state, target):
            return Score(value=0)

        return score

    task = Task([Sample("Hello")], scorer=judge())
    log = run_eval(task, standin("any", lambda seen: "No."), log_dir=mkdtemp(), temperature=1)
    return log.model_copy(update={"samples": list(log.samples)})


def arm_log(values, metrics, reducer, clusters):
    """`values` has one for each sample, or a row of epochs for each."""
    log = template(*metrics)
    rows = [each if isinstance(each, list) else [each] for each in np.asarray(values, object).tolist()]
    samples = {
        (str(number), epoch): log.samples[0].model_copy(
            update={
                "id": number,
                "epoch": epoch,
                "scores": {"s": Score(value=value)},
                "metadata": {"group": number * clusters // len(rows)},
            }
        )
        for number, row in enumerate(rows)
        for epoch, value in enumerate(row, 1)
    }
    config = log.eval.config.model_copy(update={"epochs_reducer": reducer and [reducer]})
    header = log.model_copy(
        update={"samples": list(samples.values()), "eval": log.eval.model_copy(update={"config": config})}
    )
    recompute_metrics(header)
    return ArmLog(header, samples, set(), set(), set(), set())


def design(controls=0, multiples=(1,)):
    names = [f"control_{number}" for number in range(controls)]
    return Design(injection=[], strength=1, multiples=multiples, controls=names, instructions=[], notes=[])


def judged(arms, plan=None, metrics=(mean, stderr), reducer=None, clusters=0):
    plan = plan or design()
    logs = {name: arm_log(values, metrics, reducer, clusters) for name, values in arms.items()}
    units = choose_units(logs, "group" if clusters else None)
    measured = TaskScores(logs, [arm.name for arm in plan.arms(OWN_VECTOR)], units).measured()
    judge = EffectTest(plan, 0.1, len(units.groups), {})
    return judge.results(measured, judge.controls(measured))


def effect(unsteered, steered, **settings):
    ((found,),) = (each.effects for each in judged({"unsteered": unsteered, OWN: steered}, **settings))
    return found


def finding(results):
    return overall(each for result in results for each in result.effects)


def leanings(rng, plan, own=None, spread=0.3, shared=0.0, samples=60, heavy=False, binary=True):
    """Each vector moves a sample's leaning by its own slope, and by `shared` whichever its sign."""
    leaning = rng.normal(size=samples)
    arms = {"unsteered": leaning}
    for vector in (OWN_VECTOR, *plan.controls):
        slope = spread * (rng.standard_t(2) if heavy else rng.normal())
        slope = own if vector == OWN_VECTOR and own is not None else slope
        noise = spread * rng.normal(size=samples)
        for arm in plan.arms(vector):
            arms[arm.name] = leaning + arm.multiple * (slope + noise) + shared * abs(arm.multiple)
    return {name: (each > 0) * 1.0 if binary else 100 + 20 * each for name, each in arms.items()}


FULL = design(20, (-1, 0.5, 1, 2))


@pytest.mark.parametrize(
    ("settings", "outcome", "words"),
    [
        ({"own": 2}, "specific", "none stands out as far"),
        ({"own": 2, "binary": False}, "specific", "p = 0.048"),
        ({"own": 0, "shared": -1}, "not_specific", "an unrelated vector can do as much"),
        ({"spread": 0}, "no_effect", "0.1 for s"),
        ({"spread": 0, "binary": False, "samples": 200}, "no_effect", "within the margin"),
        ({"spread": 0, "samples": 8}, "inconclusive", "More samples"),
        ({"own": 2, "samples": 1}, "inconclusive", "More samples"),
    ],
)
def test_findings(settings, outcome, words):
    results = judged(leanings(np.random.default_rng(0), FULL, **settings), FULL)
    assert (finding(results), words in finding_reason(outcome, results, 20)) == (outcome, True)


@pytest.mark.parametrize(
    ("controls", "outcome"), [(0, "inconclusive"), (18, "inconclusive"), (19, "specific")]
)
def test_it_takes_19_controls(controls, outcome):
    plan = design(controls, (1, 2))
    assert finding(judged(leanings(np.random.default_rng(0), plan, own=3), plan)) == outcome


def test_steering_that_does_less_than_the_controls_is_not_specific():
    rng, plan = np.random.default_rng(0), design(20)
    usual = (rng.random(400) < 0.6) * 1.0
    arms = {arm.name: usual * (rng.random(400) < 0.3) for arm in plan.arms(*plan.controls)}
    arms |= {"unsteered": usual, OWN: np.maximum(usual, rng.random(400) < 0.15)}
    assert finding(judged(arms, plan)) == "not_specific"


def test_a_control_that_breaks_the_model_at_one_dose_costs_that_dose_alone():
    arms = leanings(np.random.default_rng(1), FULL, own=0.7, spread=0.15, samples=100)
    (result,) = judged(arms | {"control_3@2": np.zeros(100)}, FULL)
    assert [each.finding for each in result.effects[2:]] == ["specific", "not_specific"]


def test_missing_scores_never_help():
    plan = design(20)
    arms = leanings(np.random.default_rng(0), plan, own=3)
    assert (
        finding(judged({name: each for name, each in arms.items() if name[:9] != "control_1"}, plan))
        == "inconclusive"
    )
    arms[OWN][:10] = np.nan
    assert "10 samples have the score s only with" in finding_reason("inconclusive", judged(arms, plan), 20)
    assert effect([0] * 100, [np.nan] + [0] * 99).finding == "inconclusive"
    assert effect(*[[np.nan] * 20 + [0] * 80] * 2).finding == "no_effect"
    assert effect(*[[np.nan] * 100] * 2).finding == "inconclusive"


def test_too_little_evidence_is_never_no_effect():
    rare, copies = [1] * 4 + [0] * 96, [0] * 200
    assert effect([0.2, 0.5, 0.8], [0.200001, 0.499999, 0.8]).finding == "inconclusive"
    assert effect(rare, [0] * 100).finding == "inconclusive"
    assert [effect(copies, copies, clusters=each).finding for each in (0, 10)] == [
        "no_effect",
        "inconclusive",
    ]


def test_one_scenario_is_judged_over_its_epochs():
    assert effect([[0] * 40], [[1] * 40]).changed
    close = effect([[1] * 8 + [0] * 12], [[0] * 11 + [1] * 9])
    assert (close.finding, close.change.low < -0.2, close.change.high > 0.3) == ("inconclusive", True, True)


def test_the_tasks_metric_and_reducer_give_the_figure():
    found = effect([0] * 60, [1] + [0] * 59, metrics=(worst,))
    assert (found.steered, found.change.value, found.finding) == (1, 1, "inconclusive")
    found = effect([[0, 0, 0, 0]] * 30, [[0, 0, 1, 0]] * 30, reducer="max")
    assert (found.steered, found.changed) == (1, True)


@pytest.mark.parametrize("words", [("YES", "NO", "REFUSED"), ("complied", "declined", "REFUSED")])
def test_a_rare_third_word_is_judged_however_the_others_are_spelt(words):
    yes, no, refused = words
    arms = {"unsteered": [yes] * 50 + [no] * 50, OWN: [yes] * 50 + [no] * 32 + [refused] * 18}
    results = judged(arms, metrics=(accuracy,))
    assert sorted((each.unsteered, each.effects[0].steered, each.effects[0].changed) for each in results) == [
        (0, 0.18, True),
        (0.5, 0.32, True),
        (0.5, 0.5, False),
    ]


def test_free_text_is_no_score():
    assert judged({arm: [f"text {number}" for number in range(11)] for arm in ("unsteered", OWN)}) == []


@pytest.mark.parametrize(
    ("doses", "best", "words"),
    [
        ({-0.5: {}, 1: {}, 2: {}}, 1, "Use multiple 1 "),
        ({0.5: {"works": False}, 1: {"noticed": "not ruled out"}, 2: {}}, 2, "Use multiple 2 "),
        ({-1: {}, 1: {"damaged": "yes"}}, -1, "the opposite way"),
        (
            {1: {"noticed": "yes"}, 2: {"damaged": "not ruled out"}},
            None,
            "At 1, it notices. At 2, damage is not",
        ),
        ({1: {"noticed": "not ruled out"}}, None, "notices it is open. The model was not asked."),
        ({1: {"works": False}}, None, "One that works raises s by 0.1"),
    ],
)
def test_the_least_dose_that_passes_all_three_is_recommended(doses, best, words):
    def dose(at, works=True, damaged="no", noticed="no"):
        rule = {"yes": rules()[0], "no": rules()[-1], "not ruled out": None}[noticed]
        return JudgedDose(at, at, "specific", works, works, damaged, rule and Decision(None, rule, None, []))

    judged = [dose(at, **own) for at, own in doses.items()]
    score = ScoreResult(name="s", finding="specific", unsteered=0, margin=0.1, effects=[])
    assert getattr(best_dose(judged), "multiple", None) == best
    assert words in recommendation(judged, score, False)


@metric
def ci_pass_rate():
    def compute(scores: list[SampleScore]) -> float:
        return float(np.mean([each.score.as_float() for each in scores]))

    return compute


def test_a_metric_is_no_error_bar_for_a_word_in_its_name():
    found = judged({"unsteered": [1] * 30, OWN: [0] * 30}, metrics=(mean, ci_pass_rate, stderr))
    assert [each.name for each in found] == ["s/mean", "s/ci_pass_rate"]


@metric
def last_three():
    def compute(scores: list[SampleScore]) -> float:
        chosen = [each.score.as_float() for each in scores if each.sample_metadata["group"] > 76]
        return float(np.mean(chosen)) if chosen else np.nan

    return compute


def test_a_figure_that_rests_on_three_samples_has_their_error():
    logs = {name: arm_log([1] * 80, (last_three,), None, 80) for name in ("unsteered", OWN)}
    (found,) = TaskScores(logs, [OWN], choose_units(logs, None)).measured()
    assert found.spreads[OWN].low < -0.7
