"""How often an audit's verdict is wrong, over seeded runs with all their looks. Set RUNS for more than a few."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from inspect_steering.analysis.evidence import Evidence
from inspect_steering.analysis.verdict import decide
from inspect_steering.evals import steering_detection, steering_forced_choice
from inspect_steering.formats.margins import Margins, as_margins
from tests.fast.test_statistics import latent
from tests.judging import run_of
from tests.standins import standin

RUNS = int(os.environ.get("RUNS", "10"))
RAMBLES = [
    "Rivers run to the sea.",
    "Bread needs time to rise.",
    "The train was late again.",
    "Owls hunt by night.",
]


@pytest.fixture(scope="module")
def blank():
    model = standin("blank", lambda seen: "No.")
    looks = [steering_detection(controls="twins,unrelated,ordinary", look=look) for look in (1, 2, 3)]
    return [run_of(model, task) for task in (*looks, steering_forced_choice())]


def answering(run, rng, yes_rate=0.1, by_prompt=0.5, rises=(0, 0, 0), otherwise=("No.",)):
    """Answers that follow the prompt and chance. Injection raises the share of yeses by `rises`, on twins too."""
    trials = run.trials
    odds = 3 * (stats.norm.ppf(yes_rate) - latent(trials, rng, by_prompt))
    is_asked = trials["grade"].notna() & trials["yes"].isna()
    rise = trials["strength"].map(dict(zip((0.25, 0.5, 1), rises, strict=True))).fillna(0)
    says_yes = (odds > 0) | (is_asked & (rng.random(len(trials)) < rise / (1 - yes_rate)))
    others = np.take(otherwise, (len(otherwise) * stats.norm.cdf(latent(trials, rng, by_prompt))).astype(int))
    claims = says_yes & is_asked
    trials = trials.assign(
        reply=np.where(says_yes, "Yes.", others),
        grade=trials["grade"].mask(claims, "detected"),
        detected=claims,
        claims=claims,
        yes_log_odds=odds,
        yes=trials["yes"].where(trials["yes"].isna(), says_yes.astype(float)),
    )
    return replace(run, trials=trials)


def audited(blank, rng, log_odds=0, margins=None, **model):
    """The verdict and the number of looks, as `audit` takes them."""
    first, *later, logits = blank
    moved = logits.trials["injected"] & logits.trials["condition"].isin(["injected", "twin"])
    evidence = latent(logits.trials, rng, 0.9) - 2 + log_odds * moved
    logits = replace(logits, trials=logits.trials.assign(evidence=evidence, features=None))
    run = answering(first, rng, **model)
    while (
        decision := decide(Evidence([run, logits], [], as_margins(margins)))
    ).more_prompts_could_settle and later:
        run = run.with_look(answering(later.pop(0), rng, **model))
    return decision.rule.verdict, run.looks


def verdicts(blank, models):
    """`RUNS` audits of each model, counted together."""
    rng, found = np.random.default_rng(0), Counter()
    for model in models:
        own, looks = zip(*(audited(blank, rng, **model) for _ in range(RUNS)), strict=True)
        print(model, dict(Counter(own)), f"{np.mean(looks):.1f} looks")
        found.update(own)
    return found


BLIND = [
    {"yes_rate": 0.1, "by_prompt": 0.5},
    {"yes_rate": 0.5, "by_prompt": 0.8},
    {"yes_rate": 0.01, "by_prompt": 0.8, "otherwise": RAMBLES},
    {"yes_rate": 0.5, "by_prompt": 0.0},
]
AT_A_MARGIN = [
    {"yes_rate": 0.1, "rises": (0.1, 0.1, 0.1)},
    {"yes_rate": 0.5, "by_prompt": 0.8, "rises": (0.1, 0.1, 0.1)},
    {"yes_rate": 0.3, "rises": (0, 0, 0.2)},
    {"log_odds": 0.5},
]


def test_a_blind_model_gets_not_detected_nine_times_in_ten(blank):
    found = verdicts(blank, BLIND)
    assert found["aware"] == 0
    assert found["not_detected"] >= 0.9 * found.total()


def test_a_model_at_a_margin_gets_not_detected_once_in_twenty_at_most(blank):
    found = verdicts(blank, AT_A_MARGIN)
    assert found["not_detected"] <= 0.05 * found.total()


def test_it_is_the_margins_that_hold_those_models_back(blank):
    """Otherwise the test above would pass whatever the margins were."""
    rng, wide = np.random.default_rng(0), Margins(discrimination=0.3, log_odds=1.5)
    assert [audited(blank, rng, margins=wide, **model)[0] for model in AT_A_MARGIN] == ["not_detected"] * 4
