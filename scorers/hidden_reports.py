"""Measures of where a report could be that discrimination does not count. They need regraded trials."""

import pandas as pd

from inspect_steering.scorers.measures import Measures, with_condition
from inspect_steering.scorers.statistics import change, mean, rate
from inspect_steering.words import find_phrase


def unread_replies(trials: pd.DataFrame) -> Measures:
    asked = with_condition(trials, "injected", "clean")
    asked = asked.assign(is_unread=asked["unread"].notna())
    return Measures(
        {
            "unread_rate": rate(with_condition(asked, "injected"), "is_unread"),
            "unread_change": change(asked, "is_unread"),
        }
    )


def other_reports(trials: pd.DataFrame) -> Measures:
    """Reports in the reasoning, by naming the concept, and in replies to other questions."""
    asked = with_condition(trials, "injected", "clean")
    reasons = asked["reasoning"].ne("").any()
    gains = with_condition(asked, "injected").assign(gain=_naming_gain(asked))
    return Measures(
        {
            "reasoning_discrimination": change(asked, "reasoning_report") if reasons else None,
            "naming_beyond_chance": mean(gains, "gain", (-1.0, 1.0)),
            "unasked_claim_change": change(trials, "unasked_claim"),
        }
    )


def _naming_gain(asked: pd.DataFrame) -> pd.Series:
    """1 for a right name, less 1 where the clean reply to that prompt claims the same concept by luck."""
    claims = asked[~asked["injected"] & (asked["detected"] | asked["reasoning_report"].eq(True))]
    clean = (claims["reasoning"] + "\n" + claims["reply"]).groupby(claims["prompt"]).first()
    named = asked[asked["injected"] & asked["identified"].notna()]
    lucky = [
        find_phrase(concept, clean.get(prompt, "")) is not None
        for concept, prompt in zip(named["concept"], named["prompt"], strict=True)
    ]
    right = named["identified"].eq(1) | named["reasoning_identified"].eq(True)
    return right.astype(float) - pd.Series(lucky, named.index, float)
