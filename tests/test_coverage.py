"""How often an experiment's intervals and findings are wrong, over seeded runs. Set RUNS for more."""

import os

import numpy as np
import pytest
from scipy import stats

from inspect_steering.formats.records import OWN_VECTOR
from tests.fast.test_effects import design, effect, finding, judged, leanings, middle

RUNS = int(os.environ.get("RUNS", "20"))


@pytest.mark.parametrize("kind", [{"spread": 0.6}, {"heavy": True, "binary": False, "shared": -0.5}])
def test_of_vectors_drawn_alike_at_most_one_in_21_is_specific(kind):
    """Each of the 21 takes the user's place in turn, so the rate is exact for these draws."""
    plan, hits = design(20, (-1, 2)), 0
    arms = leanings(np.random.default_rng(0), plan, **kind)
    for vector in (OWN_VECTOR, *plan.controls):
        pairs = zip(plan.arms(OWN_VECTOR), plan.arms(vector), strict=True)
        swap = {one.name: other.name for pair in pairs for one, other in (pair, pair[::-1])}
        hits += (
            finding(judged({swap.get(name, name): each for name, each in arms.items()}, plan)) == "specific"
        )
    assert hits <= 1


def single_scenario(rng):
    return [(rng.random((1, 40)) < share) * 1.0 for share in (0.3, 0.4)], {}


def near_copies(rng):
    return [np.zeros(100), np.repeat(rng.random(10) < 0.1, 10) * 1.0], {"clusters": 10}


def rare_and_large(rng):
    usual = rng.uniform(0, 0.05, 12)
    return [usual, usual + 0.9 * (rng.random(12) < 1 / 9)], {}


def of_a_median(rng):
    return [rng.uniform(0, 0.8, 20), rng.uniform(0.1, 0.9, 20)], {"metrics": (middle,)}


@pytest.mark.parametrize("draw", [single_scenario, near_copies, rare_and_large, of_a_median])
def test_a_change_of_just_the_margin_is_covered_and_not_called_no_effect(draw):
    rng = np.random.default_rng(0)
    found = [effect(*arms, **settings) for arms, settings in (draw(rng) for _ in range(RUNS))]
    missed = sum(not each.change.low <= 0.1 <= each.change.high for each in found)
    cleared = sum(each.finding == "no_effect" for each in found)
    print(draw.__name__, f"{missed} missed and {cleared} no_effect of {RUNS}")
    assert max(missed, cleared) <= stats.binom.ppf(0.95, RUNS, 0.05)
