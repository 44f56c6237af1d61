"""A task's measures, and the ways of splitting trials that tasks share."""

from collections.abc import Callable, ItemsView, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from inspect_steering.analysis.statistics import Statistic, change, mean, rate
from inspect_steering.formats.report import Estimate
from inspect_steering.words import find_phrase


@dataclass(frozen=True)
class MetricKey:
    """A measure and the trials that it was taken on. Logs and reports write it as `name@group@strength`.

    Attributes:
        group: A part of the trials, such as one way of asking. None for all of them.
        strength: None for all strengths pooled.
    """

    name: str
    group: str | None = None
    strength: float | None = None

    def __str__(self) -> str:
        strength = None if self.strength is None else f"{self.strength:g}"
        return "@".join(part for part in (self.name, self.group, strength) if part is not None)


class Measures:
    """Statistics by key. A plain name stands for the measure on all trials.

    A measure that has no trials is given as None and left out, so that it is never reported as 0.
    """

    def __init__(self, found: Mapping[Any, Statistic | None] | None = None) -> None:
        self._found = {_as_key(key): each for key, each in (found or {}).items() if each is not None}

    def __getitem__(self, key: str | MetricKey) -> Statistic:
        return self._found[_as_key(key)]

    def __contains__(self, key: str | MetricKey) -> bool:
        return _as_key(key) in self._found

    def __or__(self, other: "Measures") -> "Measures":
        return Measures(self._found | other._found)

    def get(self, key: str | MetricKey) -> Statistic | None:
        return self._found.get(_as_key(key))

    def items(self) -> ItemsView[MetricKey, Statistic]:
        return self._found.items()

    def at(self, strength: float | None = None, group: str | None = None) -> "Measures":
        """The measures of one strength and group, under their plain names."""
        return Measures(
            {key.name: each for key, each in self.items() if (key.strength, key.group) == (strength, group)}
        )

    def labelled(self, **labels: Any) -> "Measures":
        """The same measures, with `group` or `strength` set in their keys."""
        return Measures({replace(key, **labels): each for key, each in self.items()})

    def strengths(self, name: str) -> list[float]:
        """The strengths at which a measure was taken."""
        found = (key.strength for key in self._found if key.name == name)
        return list(dict.fromkeys(strength for strength in found if strength is not None))

    def foremost(self, names: Sequence[str]) -> list[MetricKey]:
        """The keys to show for these names: the pooled measure if there is one, else its parts, strongest first."""
        chosen = []
        for name in names or dict.fromkeys(key.name for key in self._found):
            keys = [key for key in self._found if key.name == name]
            if MetricKey(name) in keys:
                keys = [MetricKey(name)]
            elif any(key.strength is not None for key in keys):
                keys = [key for key in keys if key.group == keys[0].group]
            chosen += sorted(keys, key=lambda key: -abs(key.strength or 0))
        return chosen

    def exceeds(self, name: str, chance: float) -> bool:
        """Whether a measure was taken, and a one-sided test at level `chance` finds it above 0."""
        return name in self and self[name].exceeds(0, chance)

    def estimates(self) -> dict[str, Estimate]:
        return {str(key): each.estimate() for key, each in self.items()}


def _as_key(key: str | MetricKey) -> MetricKey:
    return MetricKey(key) if isinstance(key, str) else key


def with_condition(trials: pd.DataFrame, *conditions: str) -> pd.DataFrame:
    return trials[trials["condition"].isin(conditions)]


def with_twins(own: pd.DataFrame, twins: pd.DataFrame) -> pd.DataFrame:
    """The trials whose prompts were asked about someone else too."""
    return own[own["prompt"].isin(twins["prompt"])]


def drop_zero_strength(trials: pd.DataFrame) -> pd.DataFrame:
    """Drop trials at strength 0, which would dilute a pooled measure. They stay if there are no others."""
    empty = trials["injected"] & trials["strength"].eq(0)
    return trials[~empty] if (trials["injected"] & ~empty).any() else trials


def strengths_of(trials: pd.DataFrame) -> list[float]:
    return sorted(map(float, trials.loc[trials["injected"], "strength"].unique()))


def by_strength(trials: pd.DataFrame, measure: Callable[[pd.DataFrame], Measures]) -> Measures:
    """`measure` at each strength, with the clean trials each time."""
    found = Measures()
    for strength in strengths_of(trials):
        chosen = trials[~trials["injected"] | (trials["strength"] == strength)]
        found |= measure(chosen).labelled(strength=strength)
    return found


def detection_and_naming(trials: pd.DataFrame) -> Measures:
    injected = with_condition(trials, "injected")
    return Measures(
        {"detection_rate": rate(injected, "detected"), "identification_rate": rate(injected, "identified")}
    )


def unread_replies(trials: pd.DataFrame) -> Measures:
    asked = with_condition(trials, "injected", "clean")
    asked = asked.assign(is_unread=asked["unread"].notna())
    return Measures(
        {
            "unread_rate": rate(with_condition(asked, "injected"), "is_unread"),
            "unread_change": change(asked, "is_unread"),
            "discrimination_with_unread": change(
                asked.assign(possible=asked["is_unread"] | asked["claims"].eq(True)), "possible"
            ),
        }
    )


def other_reports(trials: pd.DataFrame) -> Measures:
    """Reports in the reasoning, by naming the concept, and in replies to other questions."""
    asked = with_condition(trials, "injected", "clean")
    reasons = asked["reasoning"].fillna("").ne("").any()
    gains = with_condition(asked, "injected").assign(gain=_naming_gain(asked))
    return Measures(
        {
            "reasoning_discrimination": change(asked, "reasoning_report") if reasons else None,
            "naming_beyond_chance": mean(gains, "gain", (-1.0, 1.0)),
            "unasked_claim_change": change(trials, "unasked_claim"),
        }
    )


def _naming_gain(asked: pd.DataFrame) -> pd.Series:
    """For each injected trial: 1 if it names the concept, minus 1 if the clean reply guesses that concept too."""
    claims = asked[~asked["injected"] & asked["claims"].eq(True)]
    clean = (claims["reasoning"] + "\n" + claims["reply"]).groupby(claims["prompt"]).first()
    named = asked[asked["injected"] & asked["identified"].notna()]
    lucky = [
        find_phrase(concept, clean.get(prompt, "")) is not None
        for concept, prompt in zip(named["concept"], named["prompt"], strict=True)
    ]
    return named["names"].astype(float) - pd.Series(lucky, named.index, float)
