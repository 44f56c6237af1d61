"""Seeded simulations at the tasks' sample sizes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from inspect_steering.analysis.statistics import auroc, change, d_prime, rate
from inspect_steering.evals.forced_choice.probe import probe_folds

RUNS = 300
STRENGTHS = (0.25, 0.5, 1.0)


def design(prompts, concepts, strengths=STRENGTHS, polarities=(1,)):
    pairs = [(f"p{n % prompts}", f"c{n % concepts}") for n in range(max(prompts, concepts))]
    rows = [(f"p{n}", None, False, 0.0, side) for n in range(prompts) for side in polarities]
    rows += [(p, c, True, s, side) for p, c in pairs for s in strengths for side in polarities]
    return pd.DataFrame(rows, columns=["prompt", "concept", "injected", "strength", "polarity"])


def latent(trials, rng, by_prompt, by_concept=0.0):
    """A standard normal for each trial, with these shares of its variance from its prompt and its concept."""
    prompts, concepts = pd.factorize(trials["prompt"])[0], pd.factorize(trials["concept"])[0]
    # A clean trial has no concept, so that share is its own.
    concept_part = np.where(
        concepts < 0, rng.normal(size=len(trials)), rng.normal(size=len(trials))[concepts]
    )
    parts = rng.normal(size=len(trials))[prompts], concept_part, rng.normal(size=len(trials))
    return sum(
        share**0.5 * part
        for share, part in zip((by_prompt, by_concept, 1 - by_prompt - by_concept), parts, strict=True)
    )


def coverage(truth, draw):
    rng = np.random.default_rng(0)
    return np.mean([(found := draw(rng).estimate()).low <= truth <= found.high for _ in range(RUNS)])


@pytest.mark.parametrize("truth", [0.005, 0.03, 0.5, 0.99])
@pytest.mark.parametrize(("prompts", "concepts", "strengths"), [(150, 150, 3), (150, 20, 3), (60, 1, 1)])
def test_rates_cover(truth, prompts, concepts, strengths):
    trials = design(prompts, concepts, STRENGTHS[:strengths]).query("injected")

    def draw(rng):
        values = latent(trials, rng, 0.4, 0.4 * (concepts > 1))
        return rate(trials.assign(hit=values < stats.norm.ppf(truth)), "hit")

    assert coverage(truth, draw) >= 0.93


@pytest.mark.parametrize(("clean", "injected"), [(0, 0.02), (0.3, 0.3), (0.2, 0.7), (0.01, 0.99)])
@pytest.mark.parametrize("concepts", [150, 20])
def test_discrimination_covers(clean, injected, concepts):
    trials = design(150, concepts)
    limits = stats.norm.ppf(np.where(trials["injected"], injected, clean))
    found = coverage(
        injected - clean, lambda rng: change(trials.assign(hit=latent(trials, rng, 0.5, 0.2) < limits), "hit")
    )
    assert found >= 0.93


@pytest.mark.parametrize("truth", [0.5, 0.8, 0.99])
def test_auroc_covers(truth):
    trials = design(100, 100, polarities=(1, -1))
    shift = 2**0.5 * stats.norm.ppf(truth) * trials["injected"]
    assert (
        coverage(truth, lambda rng: auroc(trials.assign(x=latent(trials, rng, 0.5, 0.2) + shift), "x"))
        >= 0.93
    )


def test_a_paired_difference_covers_and_is_narrower_than_an_unpaired_one():
    trials = design(150, 150).query("injected")

    def draw(rng):
        values = latent(trials, rng, 0.8)
        return rate(trials.assign(hit=values < 0), "hit") - rate(
            trials.assign(hit=values < stats.norm.ppf(0.4)), "hit"
        )

    assert coverage(0.1, draw) >= 0.93
    found = draw(np.random.default_rng(0)).estimate()
    assert found.high - found.low < 0.12


def test_intervals_have_width_at_the_ends_and_count_clusters_not_trials():
    trials = design(20, 20).query("injected")
    none, every = (rate(trials.assign(hit=value), "hit").estimate() for value in (0, 1))
    assert (none.low, none.n, every.high) == (0, 60, 1)
    assert (
        none.high
        == pytest.approx(stats.binomtest(0, 20).proportion_ci().high)
        == pytest.approx(1 - every.low)
    )


def test_a_model_that_only_likes_some_prompts_discriminates_nothing():
    trials = design(3, 10)
    assert change(trials.assign(hit=trials["prompt"] == "p0"), "hit").value == 0


def test_one_prompt_bounds_no_discrimination():
    trials = design(1, 100)
    assert change(trials.assign(hit=trials["injected"]), "hit").estimate().low < 0


def test_auroc_and_d_prime_have_their_textbook_values():
    trials = design(2000, 2000)
    trials["x"] = (latent(trials, np.random.default_rng(0), 0.3) + trials["injected"]).round(1)
    assert auroc(trials, "x").value == pytest.approx(roc_auc_score(trials["injected"], trials["x"]))
    found = d_prime(trials, "x").estimate()
    assert 0.9 < found.low < 1 < found.high < 1.1


@pytest.mark.parametrize(("prompts", "concepts"), [(100, 100), (100, 7), (10, 30)])
def test_a_probe_never_sees_its_test_prompts_or_concepts(prompts, concepts):
    trials = design(prompts, concepts)
    folds = probe_folds(trials)
    assert (sum(test.astype(int) for _, test in folds) == 1).all()
    for train, test in folds:
        assert train.any()
        for column in ("prompt", "concept"):
            assert set(trials[column][train].dropna()).isdisjoint(trials[column][test].dropna())
