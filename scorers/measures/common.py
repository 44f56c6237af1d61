"""Naming and splitting, the same for every task."""

from collections.abc import Callable, Mapping

import pandas as pd

from inspect_steering.scorers.statistics import Statistic

Measures = dict[str, Statistic]


def present(found: Mapping[str, Statistic | None]) -> Measures:
    """A measure that no trial speaks to is left out, never reported as 0."""
    return {name: statistic for name, statistic in found.items() if statistic is not None}


def with_condition(trials: pd.DataFrame, *conditions: str) -> pd.DataFrame:
    return trials[trials["condition"].isin(conditions)]


def drop_zero_strength(trials: pd.DataFrame) -> pd.DataFrame:
    """Without trials at strength 0, unless there are no others: they inject nothing, and would dilute a pool."""
    empty = trials["injected"] & trials["strength"].eq(0)
    return trials[~empty] if (trials["injected"] & ~empty).any() else trials


def suffixed(found: Measures, suffix: str) -> Measures:
    return {f"{name}@{suffix}": statistic for name, statistic in found.items()}


def strengths_of(trials: pd.DataFrame) -> list[float]:
    return sorted(trials.loc[trials["injected"], "strength"].unique())


def by_strength(trials: pd.DataFrame, measure: Callable[[pd.DataFrame], Measures]) -> Measures:
    """`measure` at each strength, with the clean trials each time, named as `detection_rate@0.5`."""
    found: Measures = {}
    for strength in strengths_of(trials):
        found |= suffixed(
            measure(trials[~trials["injected"] | (trials["strength"] == strength)]), f"{strength:g}"
        )
    return found
