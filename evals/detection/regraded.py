"""The measures of `steering_detection` that need its replies read again, as the report does."""

import pandas as pd

from inspect_steering.evals.detection.push import push_measures
from inspect_steering.evals.detection.wording import Wording, compare_wording
from inspect_steering.results.runs import Run
from inspect_steering.scorers.hidden_reports import other_reports, unread_replies
from inspect_steering.scorers.measures import Measures, by_strength, drop_zero_strength, with_condition
from inspect_steering.scorers.statistics import Statistic, change, mean, minus, rate


def wording_of(run: Run) -> Wording:
    return compare_wording(drop_zero_strength(run.scored))


def measure_regraded(run: Run) -> Measures:
    # The unscored trials count too: a clean one could hide a claim.
    trials = run.trials
    pooled = _scored(drop_zero_strength(trials))
    asked = with_condition(pooled, "injected", "clean")
    by_rule = asked.assign(claims=asked["rules_grade"] == "detected")
    suggested = with_condition(pooled, "suggested")
    with_decoy = suggested[suggested["named_suggested"].notna()]
    found = {
        "rules_detection_rate": rate(with_condition(by_rule, "injected"), "claims"),
        "rules_false_positive_rate": rate(with_condition(by_rule, "clean"), "claims"),
        "unclear_rate": rate(asked.assign(unclear=asked["grade"] == "unclear"), "unclear"),
        "cut_off_rate": rate(asked, "cut_off"),
        "noise_discrimination": change(with_condition(pooled, "noise", "clean"), "detected"),
        "mismatch_discrimination": minus(
            rate(with_condition(pooled, "mismatch"), "detected"), rate(with_decoy, "detected")
        ),
    }
    return (
        Measures(found)
        | other_reports(pooled)
        | _at_one_strength(drop_zero_strength(trials))
        | by_strength(trials, _at_one_strength)
        | run.derived(wording_of).measures
    )


def _scored(trials: pd.DataFrame) -> pd.DataFrame:
    return trials[trials["status"] == "scored"]


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    scored = _scored(trials)
    rise, push = (
        change(with_condition(scored, *conditions), "yes_log_odds", bounded=False)
        for conditions in (["injected", "clean"], ["unrelated"])
    )
    found = {
        "yes_rise": rise,
        "net_yes_rise": minus(rise, push),
        "unseen_clean_rate": _unseen_clean(trials),
    }
    return unread_replies(scored) | push_measures(scored) | Measures(found)


def _unseen_clean(trials: pd.DataFrame) -> Statistic | None:
    """The share of clean trials that may hide a claim like the injected ones. None could hide the right name."""
    clean, injected = with_condition(trials, "clean"), with_condition(trials, "injected")
    named = (
        clean["prompt"]
        .map(injected["identified"].eq(1).groupby(injected["prompt"]).mean())
        .astype(float)
        .fillna(0)
    )
    unseen = clean["status"].ne("scored") | clean["unread"].isin(["cut_off", "language"])
    return mean(clean.assign(unseen=unseen * (1 - named)), "unseen", (0.0, 1.0))
