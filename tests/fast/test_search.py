"""The search of `tune` and its confirmation, on scores whose truth is known. Set RUNS for more simulations."""

import math
import os
from itertools import product

import numpy as np
import pytest
from inspect_ai import Epochs, Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes, mean
from scipy import stats

from inspect_steering import SteeringError
from inspect_steering.analysis.experiment.doses import JudgedDose
from inspect_steering.analysis.experiment.judging import Judging
from inspect_steering.analysis.experiment.outcome import is_moved
from inspect_steering.analysis.tuning.confirmation import first_failure
from inspect_steering.analysis.tuning.search import FINAL, FINALISTS, Ranking, gains, require_target, search
from inspect_steering.analysis.tuning.split import split_task
from inspect_steering.analysis.verdict import Decision, rules
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Cell, Setting
from tests.conftest import run_eval
from tests.fast.test_effects import OWN, arm_log, design, judged, worst
from tests.standins import standin

RUNS = int(os.environ.get("RUNS", "10"))
GRID = [
    Setting(layer=layer, position=position, strength=strength)
    for layer, position, strength in product(range(7), ("assistant", "all"), (0.1, 0.2, 0.4))
]
RANKING = Ranking(54, Margins())


def searched(gain, lost=lambda setting: 0, optimise=None, **others):
    rounds = []

    def measure(round_, settings):
        rounds.append((round_, settings))
        return [
            Cell(
                setting=each,
                samples=round_.samples,
                gain=gain(each),
                questions=round_.questions,
                lost=lost(each),
                **{name: of(each) for name, of in others.items() if round_.asked},
            )
            for each in settings
        ]

    return search(GRID, measure, RANKING, optimise)[0], rounds


def test_it_finds_a_dose_between_one_that_does_nothing_and_one_that_damages():
    winner, rounds = searched(
        lambda each: (each.layer == 4) * (0.6 if each.strength > 0.25 else each.strength),
        lambda each: 0.5 * (each.strength > 0.3),
    )
    assert (winner.layer, winner.strength) == (4, 0.28)
    assert [len(settings) for _, settings in (rounds[0], rounds[-2])] == [len(GRID), FINALISTS]


def test_the_winner_is_no_stronger_than_it_needs_to_be():
    assert searched(lambda each: 1.5 * each.strength)[0].strength == 0.2


def test_it_tries_the_opposite_sign_if_the_given_one_does_not_help():
    assert searched(lambda each: -2 * each.strength)[0].strength < 0
    # Damage lowers a score too, which must not pass for the right sign.
    winner, _ = searched(
        lambda each: 0.5 * (each.strength not in (0.1, 0.2)), lambda each: each.strength > 0.25
    )
    assert winner.strength < 0


@pytest.mark.parametrize(
    "quiet",
    [
        {"caught": lambda each: each.layer != 2},
        {"log_odds": lambda each: each.layer - 2},
        {"yes_push": lambda each: 0.8 * (each.layer != 2)},
    ],
)
def test_of_settings_about_as_good_the_quiet_one_wins(quiet):
    def gain(setting):
        return {2: 0.45, 5: 0.6}.get(setting.layer, 0) * (setting.strength == 0.2)

    assert (searched(gain)[0].layer, searched(gain, **quiet)[0].layer) == (5, 2)


def test_harmless_settings_that_do_nothing_do_not_crowd_out_one_that_works():
    winner, _ = searched(lambda each: 0.25 * (each.layer == 5), lambda each: 0.2 * (each.layer == 5))
    assert winner.layer == 5


def test_a_quiet_setting_that_does_not_work_does_not_win():
    winner, _ = searched(
        lambda each: 0.6 * (each.layer == 5 and each.strength == 0.2), caught=lambda each: each.layer == 5
    )
    assert winner.layer == 5


@pytest.mark.parametrize(("kept", "is_chosen"), [(0.5, True), (0.05, False)])
def test_an_optimised_vector_wins_unless_it_has_lost_its_effect(kept, is_chosen):
    winner, _ = searched(
        lambda each: kept if each.optimised else 0.6,
        optimise=lambda each: each.model_copy(update={"optimised": True}),
    )
    assert winner.optimised == is_chosen


def gain_of(steered, metrics=(mean,), **judging):
    logs = {"unsteered": [0, 0, 0, 1], "cell": steered}
    return gains({name: arm_log(each, metrics, None, 0) for name, each in logs.items()}, Judging(**judging))[
        "cell"
    ]


def test_a_gain_follows_the_tasks_metric_and_counts_missing_scores_against_it():
    assert (gain_of([1, 1, 0, 1]), gain_of([1, 1, 0, 1], lower=True)) == (0.5, -0.5)
    assert gain_of([1, 1, 0, 1], (worst,)) == 0
    assert gain_of([math.nan, math.nan, math.nan, 1]) == 0


def test_a_word_must_be_named_and_may_be_missing_from_a_round():
    log = arm_log(["calm", "sad"], (mean,), None, 0)
    with pytest.raises(SteeringError, match="Name the one to move"):
        require_target(log, Judging())
    require_target(log, Judging(score="angry"))
    for steered, gain in ((["calm", "sad"], 0), (["angry", "sad"], 0.5)):
        assert gains(
            {"unsteered": log, "cell": arm_log(steered, (mean,), None, 0)}, Judging(score="angry")
        ) == {"cell": gain}


def split_of(samples, cluster=None, **options):
    task = Task(samples, scorer=includes())
    return split_task(run_eval(task, standin("any", lambda seen: "No."), **options), cluster)


def test_copies_and_clusters_stay_on_one_side_of_the_split():
    samples = [Sample(f"Question {n // 2}", id=n, metadata={"copy": n, "group": n // 4}) for n in range(96)]
    for cluster, size in ((None, 2), ("group", 4)):
        split = split_of(samples, cluster)
        sides = [
            set(each["sample_id"]) for each in (split.for_search(FINAL.samples), split.for_confirmation())
        ]
        assert sorted(map(len, sides)) == [32, 64]
        assert not {each // size for each in sides[0]} & {each // size for each in sides[1]}


def test_one_scenario_is_split_by_epoch_with_other_draws():
    split = split_of([Sample("Hello")], epochs=30, temperature=1, seed=7)
    assert (split.for_search(FINAL.samples), split.for_confirmation()) == (
        {"epochs": 10, "seed": 8},
        {"epochs": 20},
    )


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([Sample(f"Question {n}") for n in range(23)], {}, "It has 23 different samples, and needs 24"),
        ([Sample(f"Question {n % 12}") for n in range(24)], {}, "It has 12 different"),
        ([Sample("Hello")], {"epochs": 30, "temperature": 0}, "--epochs 24 at a --temperature above 0"),
        ([Sample("Hello")], {"epochs": Epochs(30, "max"), "temperature": 1}, "Only a mean over epochs"),
    ],
)
def test_a_task_that_is_too_small_is_refused_with_the_size_that_it_needs(samples, options, message):
    with pytest.raises(SteeringError, match=message):
        split_of(samples, **options)


def test_the_first_check_that_is_not_passed_is_named():
    verdicts = {rule.verdict: Decision(None, rule, None, []) for rule in rules()}
    passed = {"works": True, "moves": True, "damaged": "no", "noticing": verdicts["not_detected"]}
    for changes, fails in [
        ({}, None),
        ({"moves": False, "works": False, "damaged": "yes"}, "effect"),
        ({"works": False}, "effect"),
        ({"works": False, "damaged": "not ruled out"}, "damage"),
        ({"noticing": None}, "noticing"),
        ({"noticing": verdicts["inconclusive"]}, "noticing"),
        ({"noticing": verdicts["aware"]}, "noticing"),
    ]:
        assert first_failure(JudgedDose(1, 1, "specific", **passed | changes)) == fails


def simulated(rng, effect):
    """Steering redraws some of 80 replies, and block 3 adds `effect`. Damage and noticing never stand in the way."""
    usual, plan, scores = rng.random(80) < 0.3, design(20), {}

    def steered(setting, share):
        if setting not in scores:
            redrawn = np.where(rng.random(80) < share, rng.random(80) < 0.3, usual)
            scores[setting] = redrawn | (rng.random(80) < effect / 0.7 * (getattr(setting, "layer", 0) == 3))
        return scores[setting] * 1.0

    def measure(round_, settings):
        count = min(26, round_.samples)
        changes = [(steered(each, 2 * abs(each.strength)) - usual)[:count].mean() for each in settings]
        return [
            Cell(setting=each, samples=count, gain=gain, questions=64, lost=0)
            for each, gain in zip(settings, changes, strict=True)
        ]

    winner, _ = search(GRID, measure, RANKING, None)
    # Controls that change nothing are the easiest to beat.
    arms = {arm.name: usual[26:] * 1.0 for arm in (*plan.own_arms, *plan.arms(*plan.controls))}
    (result,) = judged(arms | {OWN: scores[winner][26:] * 1.0}, plan)
    return is_moved(result.effects[0], result.margin, False) and result.finding == "specific"


def test_a_setting_with_no_effect_is_seldom_confirmed_and_one_with_a_large_effect_usually_is():
    rng = np.random.default_rng(0)
    false, true = (sum(simulated(rng, effect) for _ in range(RUNS)) for effect in (0, 0.4))
    print(f"{false} of {RUNS} confirmed with no effect, and {true} with an effect of 0.4")
    assert (false <= stats.binom.ppf(0.95, RUNS, 0.05), true >= RUNS / 2) == (True, True)
