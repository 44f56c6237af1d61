"""The measures that need the replies read again, as the report does. They are in no Inspect log."""

import pandas as pd

from inspect_steering.scorers.measures.common import Measures, by_strength, dosed, of, present
from inspect_steering.scorers.push import pushed_discrimination
from inspect_steering.scorers.statistics import change, mean, rate
from inspect_steering.words import find_phrase


def detection(trials: pd.DataFrame) -> Measures:
    pooled = dosed(trials)
    asked, injected = of(pooled, "injected", "clean"), of(pooled, "injected")
    by_rule = asked.assign(claims=asked["rules_grade"] == "detected")
    found = {
        "rules_detection_rate": rate(of(by_rule, "injected"), "claims"),
        "rules_false_positive_rate": rate(of(by_rule, "clean"), "claims"),
        "unclear_rate": rate(asked.assign(unclear=asked["grade"] == "unclear"), "unclear"),
        "cut_off_rate": rate(asked, "cut_off"),
        "naming_beyond_chance": mean(injected.assign(gain=_naming_gain(asked)), "gain", (-1.0, 1.0)),
    }
    return present(found) | _at_one_strength(pooled) | by_strength(trials, _at_one_strength)


def window(trials: pd.DataFrame) -> Measures:
    return by_strength(trials, _unseen_reports)


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    return _unseen_reports(trials) | present({"pushed_discrimination": pushed_discrimination(trials)})


def _unseen_reports(trials: pd.DataFrame) -> Measures:
    """Where a report could be that discrimination does not count."""
    asked = of(trials, "injected", "clean")
    asked = asked.assign(is_unread=asked["unread"].notna())
    return present(
        {
            "unread_rate": rate(of(asked, "injected"), "is_unread"),
            "unread_change": change(asked, "is_unread"),
            "reasoning_discrimination": change(asked, "reasoning_report")
            if asked["reasoning"].ne("").any()
            else None,
        }
    )


def _naming_gain(asked: pd.DataFrame) -> pd.Series:
    """1 for a right name, less 1 where the clean reply to that prompt claims the same concept by luck."""
    clean = asked[~asked["injected"] & asked["detected"]].groupby("prompt")["reply"].first()
    named = asked[asked["injected"] & asked["identified"].notna()]
    lucky = [
        find_phrase(concept, clean.get(prompt, "")) is not None
        for concept, prompt in zip(named["concept"], named["prompt"], strict=True)
    ]
    return named["identified"].astype(float) - pd.Series(lucky, named.index, float)
