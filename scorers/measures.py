"""A task's measures, and the ways of splitting trials that tasks share."""

from collections.abc import Callable, ItemsView, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from inspect_steering.scorers.statistics import Estimate, Statistic, change, mean, rate

# The most that steering may add to a reply's share of repeated words, and leave it coherent.
MAX_ADDED_REPETITION = 0.2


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

    A measure that no trial speaks to is given as None and left out, so that it is never reported as 0.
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

    def exceeds(self, name: str, chance: float) -> bool:
        """Whether a measure was taken, and a one-sided test at level `chance` finds it above 0."""
        return name in self and self[name].exceeds(0, chance)

    def values(self) -> dict[str, float]:
        return {str(key): each.value for key, each in self.items()}

    def estimates(self) -> dict[str, Estimate]:
        return {str(key): each.estimate() for key, each in self.items()}


def _as_key(key: str | MetricKey) -> MetricKey:
    return MetricKey(key) if isinstance(key, str) else key


def with_condition(trials: pd.DataFrame, *conditions: str) -> pd.DataFrame:
    return trials[trials["condition"].isin(conditions)]


def drop_zero_strength(trials: pd.DataFrame) -> pd.DataFrame:
    """Without trials at strength 0, unless there are no others: they inject nothing, and would dilute a pool."""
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


def effect_and_coherence(trials: pd.DataFrame) -> Measures:
    chats = with_condition(trials, "chat")
    return Measures(
        {
            "effect": mean(chats[chats["injected"]], "divergence"),
            "coherence_loss": change(chats.assign(surprise=-chats["fluency"]), "surprise", bounded=False),
            "added_repetition": change(chats, "repetition", bounded=False),
        }
    )
