"""What a user's task reports in each arm of an experiment, and how sure each change is."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from inspect_steering.analysis.experiment.arms import ArmLog
from inspect_steering.analysis.experiment.metrics import (
    MOST_WORDS,
    Figure,
    drawn_once,
    figures,
    recomputed,
    resampled,
    subset_errors,
)
from inspect_steering.analysis.experiment.resampling import Spread, Units, mean_spreads
from inspect_steering.formats.logs import as_number
from inspect_steering.formats.records import Arm

UNSTEERED = Arm().name


class Measured(BaseModel):
    """One score over the arms, by their names.

    Attributes:
        values: Its figure in each arm that has one.
        spreads: Of its change in each of the user's own arms. None if that could not be resampled.
        unit: 1 for a score from 0 to 1. Otherwise two standard deviations of the unsteered scores.
        scored: How many samples have it in each arm. An epoch counts for its share.
        missing: How many have it only in that arm or only unsteered.
    """

    name: str
    values: dict[str, float]
    spreads: dict[str, Spread | None]
    unit: float
    is_share: bool
    scored: dict[str, float]
    missing: dict[str, float]
    is_headline: bool = False


@dataclass(frozen=True)
class TaskScores:
    """`own` names the arms that get intervals: the user's steering and instructions.

    Without `resamples`, only plain means get them, since other metrics take long.
    """

    logs: Mapping[str, ArmLog]
    own: Sequence[str]
    units: Units
    resamples: bool = True

    def measured(self) -> list[Measured]:
        """The task's metrics; the share of each word that Inspect reads as no number; and any score with no metric."""
        names, found = self._names(), {}
        means = {each: table for each in names if (table := self._as_mean(each)) is not None}
        others = self._resampled([each for each in names if each not in means], names)
        for figure, name in names.items():
            found[name] = self.of_mean(name, means[figure]) if figure in means else others[figure]
            found[name].is_headline = self._is_headline(figure)
        tables = list(means.values())
        for name, table in self._further(list(names)):
            if not (" = " in name and any(_says_the_same(table, each, self._judged) for each in tables)):
                tables.append(table)
                found[name] = self.of_mean(name, table)
        return list(found.values())

    def free_text(self) -> list[str]:
        """The scores that are left out because they are free text."""
        covered = {each.score for each in self._names()}
        return [
            name for name, table in self._raw.items() if name not in covered and self._words(table) is None
        ]

    def of_mean(self, name: str, table: pd.DataFrame) -> Measured:
        """`table` has a row for each sample and epoch, and a column for each arm."""
        table = table.reindex(columns=table.columns.union(self._judged)).astype(float)
        by_sample = table.groupby(level=0).mean()
        low, high = table.min(axis=None), table.max(axis=None)
        is_share, unit = not (low < 0 or high > 1), 1.0
        if (
            not is_share
            and (usual := (table if self.units.kind == "epochs" else by_sample)[UNSTEERED].dropna()).any()
        ):
            unit = float(2 * usual.std(ddof=0) or abs(usual.mean()))
        extremes = (0.0, 1.0) if is_share else (low, max(high, low + unit))
        spreads = mean_spreads(table, self.own, self.units, extremes)
        values = by_sample.mean().dropna().to_dict()
        return Measured(
            name=name, values=values, spreads=spreads, unit=unit, is_share=is_share, **_counts(table.notna())
        )

    @property
    def _judged(self) -> list[str]:
        return [UNSTEERED, *self.own]

    @cached_property
    def _raw(self) -> dict[str, pd.DataFrame]:
        """Each scorer's values as it gave them, or each key's."""
        values: dict[str, dict[tuple[str, str, int], Any]] = defaultdict(dict)
        for arm, log in self.logs.items():
            for (key, epoch), sample in log.samples.items():
                for scorer, score in (sample.scores or {}).items():
                    for name, value in _parts(scorer, score.value):
                        values[name][arm, key, epoch] = value
        tables = {name: pd.Series(found, dtype=object).unstack(level=0) for name, found in values.items()}
        tables = {
            name: each.reindex(columns=each.columns.union(self._judged)) for name, each in tables.items()
        }
        return {name: each for name, each in tables.items() if each[self._judged].notna().any(axis=None)}

    @cached_property
    def _printed(self) -> dict[str, dict[Figure, float]]:
        return {arm: figures(log.header) for arm, log in self.logs.items()}

    def _parts_of(self, score: str) -> list[pd.DataFrame]:
        return [table for name, table in self._raw.items() if f"{name}.".startswith(f"{score}.")]

    def _names(self) -> dict[Figure, str]:
        """Name each figure after its score. Add the metric and the reducer where the score has several."""
        listed = dict.fromkeys(each for arm in self._judged for each in self._printed.get(arm, ()))
        kept = [each for each in listed if not self._is_always_zero(each)]
        metrics, reducers = (
            Counter(score for score, _ in {(each.score, getattr(each, part)) for each in kept})
            for part in ("metric", "reducer")
        )
        return {
            each: each.score
            + f"/{each.metric}" * (metrics[each.score] > 1)
            + f"/{each.reducer or 'unreduced'}" * (reducers[each.score] > 1)
            for each in kept
        }

    def _is_always_zero(self, figure: Figure) -> bool:
        """Inspect takes a record, or a word that it does not know, for 0. A mean of nothing else says nothing."""
        if not figure.is_mean or any(self._printed.get(arm, {}).get(figure) for arm in self._judged):
            return False
        if (table := self._raw.get(figure.score)) is None:
            return bool(self._parts_of(figure.score))
        return bool(_numbers(table[self._judged]).isna().all(axis=None))

    def _is_headline(self, figure: Figure) -> bool:
        results = self.logs[UNSTEERED].header.results
        found = results.headline if results else None
        return found is not None and figure == Figure(
            found.scorer or "", found.score or "", found.reducer, found.metric or ""
        )

    def _as_mean(self, figure: Figure) -> pd.DataFrame | None:
        """The numbers of which a figure is the plain mean, if it is. Those are far quicker to resample."""
        if not figure.is_mean or figure.score not in self._raw:
            return None
        table = _numbers(raw := self._raw[figure.score]).fillna(0).where(raw.notna())
        means = table.groupby(level=0).mean().mean()
        whole = (arm for arm in self._judged if arm in self.logs and not self.logs[arm].too_long)
        pairs = [(means[arm], self._printed[arm].get(figure, math.nan)) for arm in whole]
        return table if all(np.isclose(*pair, equal_nan=True) for pair in pairs) else None

    def _resampled(self, wanted: list[Figure], names: Mapping[Figure, str]) -> dict[Figure, Measured]:
        if not wanted:
            return {}
        own = {arm: self.logs[arm] for arm in self._judged if arm in self.logs}
        shortened = {
            arm: recomputed(log, list(log.samples.values())) for arm, log in self.logs.items() if log.too_long
        }
        values = self._printed | {arm: found for arm, found in shortened.items() if found}
        # A metric that resampling cannot give just as it was gets no interval.
        again = {arm: drawn_once(log, self.units) for arm, log in own.items()}
        sound = [
            each
            for each in wanted
            if self.resamples
            and all(
                np.isclose(again[arm].get(each, math.nan), values[arm].get(each, math.nan), equal_nan=True)
                for arm in own
            )
        ]
        draws = resampled(own, self.units, sound) if sound else {}
        least_errors = subset_errors(own, self.units, sound) if sound else {}
        return {
            each: self._of_metric(
                each,
                names[each],
                {
                    arm: found[each]
                    for arm, found in values.items()
                    if math.isfinite(found.get(each, math.nan))
                },
                {arm: found[..., sound.index(each)] for arm, found in draws.items() if each in sound},
                least_errors.get(each, 0),
            )
            for each in wanted
        }

    def _of_metric(
        self,
        figure: Figure,
        name: str,
        values: dict[str, float],
        draws: Mapping[str, np.ndarray],
        least_error: float,
    ) -> Measured:
        is_share, count, unit = all(0 <= each <= 1 for each in values.values()), len(self.units.groups), 1.0
        if not is_share and UNSTEERED in values:
            deviation = float(np.nanstd(draws[UNSTEERED])) if draws else 0
            unit = (
                min(2 * deviation * count**0.5, abs(values[UNSTEERED]) or math.inf)
                or abs(values[UNSTEERED])
                or 1
            )
        spreads: dict[str, Spread | None] = dict.fromkeys(self.own)
        for arm in (arm for arm in self.own if arm in draws and {arm, UNSTEERED} <= values.keys()):
            spreads[arm] = spread = Spread.of(list(draws[arm] - draws[UNSTEERED]))
            if spread:
                # A metric may read what the made-up unit leaves as it was, such as a score's metadata.
                change, least = values[arm] - values[UNSTEERED], max(least_error, 3 * unit / (count + 1))
                spread.low, spread.high = min(spread.low, change - least), max(spread.high, change + least)
        parts = [each.notna() for each in self._parts_of(figure.score)]
        has_score = (
            pd.concat(parts).groupby(level=[0, 1]).any() if parts else pd.DataFrame(columns=self._judged)
        )
        return Measured(
            name=name, values=values, spreads=spreads, unit=unit, is_share=is_share, **_counts(has_score)
        )

    def _further(self, judged: Sequence[Figure]) -> Iterator[tuple[str, pd.DataFrame]]:
        covered = {each.score for each in judged}
        for name, raw in self._raw.items():
            has_metrics = any(f"{name}.".startswith(f"{each.scorer}.") for each in judged)
            if (has_metrics and name not in covered) or (words := self._words(raw)) is None:
                continue
            are_labels = bool(words) and all(isinstance(each, str) for each in words)
            if name not in covered and not are_labels:
                yield name, _numbers(raw)
            for word in (each for each in words if isinstance(each, str)):
                yield f"{name} = {word}", raw.eq(word).astype(float).where(raw.notna())
        for scorer in self.logs[UNSTEERED].header.eval.scorers or ():
            name = scorer.name.rpartition("/")[2]
            if not any(each.startswith(name) for each in (*self._raw, *covered)):
                yield (
                    name,
                    pd.DataFrame(
                        math.nan, pd.MultiIndex.from_tuples(self.logs[UNSTEERED].samples), self._judged
                    ),
                )

    def _words(self, raw: pd.DataFrame) -> list[Any] | None:
        """Every value, if Inspect reads one of them as no number. None if there are too many words to be labels."""
        values = list(dict.fromkeys(raw[self._judged].stack().dropna()))
        if all(as_number(each) is not None for each in values):
            return []
        return (
            sorted(values, key=str) if sum(isinstance(each, str) for each in values) <= MOST_WORDS else None
        )


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) or not isinstance(value, Mapping | Sequence):
        # Inspect marks a sample as unscored with NaN.
        if value is not None and not math.isnan(as_number(value) or 0):
            yield name, value
        return
    for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from _parts(f"{name}.{key}", part)


def _numbers(raw: pd.DataFrame) -> pd.DataFrame:
    return raw.map(as_number).astype(float)


def _says_the_same(one: pd.DataFrame, other: pd.DataFrame, arms: Sequence[str]) -> bool:
    """Whether two tables are equal or mirror each other, as the shares of YES and NO do."""
    one, other = (each.reindex(columns=arms).astype(float) for each in (one, other))
    return one.equals(other) or one.equals(1 - other)


def _counts(has_score: pd.DataFrame) -> dict[str, Any]:
    shares = has_score.astype(float).groupby(level=0).mean()
    return {
        "scored": shares.sum().to_dict(),
        "missing": shares.sub(shares[UNSTEERED], axis="index").abs().sum().to_dict(),
    }
