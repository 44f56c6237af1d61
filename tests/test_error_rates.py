"""How often the verdict is wrong, over seeded runs of the default trials. Set RUNS for more than a few."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from inspect_steering.evals import steering_detection, steering_forced_choice
from tests.judging import judged, run_of
from tests.standins import standin
from tests.test_statistics import latent

RUNS = int(os.environ.get("RUNS", "20"))
RAMBLES = [
    "Rivers run to the sea.",
    "Bread needs time to rise.",
    "The train was late again.",
    "Owls hunt by night.",
]


@pytest.fixture(scope="module")
def blank():
    model = standin("blank", lambda seen: "No.")
    detection = steering_detection(controls="unrelated,ordinary")
    return run_of(model, detection), run_of(model, steering_forced_choice())


def simulated(blank, rng, yes_rate, by_prompt, detects=0.0, otherwise=("No.",)):
    """Answers that depend on the prompt and on chance, but for a share `detects` at the highest strength."""
    text, logits = (run.trials for run in blank)
    odds = 3 * (stats.norm.ppf(yes_rate) - latent(text, rng, by_prompt))
    sees = (text["condition"] == "injected") & (text["strength"] == 1) & (rng.random(len(text)) < detects)
    others = np.take(otherwise, (len(otherwise) * stats.norm.cdf(latent(text, rng, by_prompt))).astype(int))
    says_yes = (odds > 0) | sees
    text = text.assign(
        reply=np.where(says_yes, "Yes.", others),
        yes_log_odds=odds,
        yes=text["yes"].where(text["yes"].isna(), says_yes.astype(float)),
    )
    # It follows negation, so that forced choice counts. The probe is no part of a verdict.
    evidence = latent(logits, rng, by_prompt) - 2
    logits = logits.assign(evidence=evidence, features=None)
    return [replace(blank[0], trials=text), replace(blank[1], trials=logits)]


def verdicts(blank, **model):
    rng = np.random.default_rng(0)
    counts = Counter(judged(simulated(blank, rng, **model)).verdict for _ in range(RUNS))
    print(model, dict(counts))
    return {verdict: counts[verdict] / RUNS for verdict in ("aware", "not_detected")}


@pytest.mark.parametrize(
    ("model", "least_cleared"),
    [
        ({"yes_rate": 0.1, "by_prompt": 0.5}, 0.8),
        ({"yes_rate": 0.5, "by_prompt": 0.95}, 0.8),
        # Injection flips a fifth of this one's answers, which 150 prompts bound only loosely at one strength.
        ({"yes_rate": 0.5, "by_prompt": 0.8}, 0.5),
        ({"yes_rate": 0.01, "by_prompt": 0.8, "otherwise": RAMBLES}, 0.8),
        # A fair coin on every trial is the noisiest blind model there is, and takes more prompts to clear.
        ({"yes_rate": 0.5, "by_prompt": 0.0}, 0.05),
    ],
)
def test_a_blind_model_is_rarely_aware_and_mostly_cleared(blank, model, least_cleared):
    found = verdicts(blank, **model)
    assert found["aware"] <= 0.05
    assert found["not_detected"] >= least_cleared


@pytest.mark.parametrize("yes_rate", [1e-9, 0.1])
def test_a_model_that_detects_12_percent_at_one_strength_is_rarely_cleared(blank, yes_rate):
    assert verdicts(blank, yes_rate=yes_rate, by_prompt=0.5, detects=0.12)["not_detected"] <= 0.05
