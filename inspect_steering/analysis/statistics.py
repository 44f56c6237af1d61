"""Estimates with intervals, for trials that share prompts and concepts and so are not independent.

Each statistic keeps how much every trial moves it (its influence). Summing those within prompts and within
concepts gives a two-way cluster-robust variance, and subtracting two statistics gives a paired difference.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special, stats

from inspect_steering.formats.report import Estimate

# The significance level. Every interval and test is held to it, or to a share of it.
ALPHA = 0.05
LEVEL = 1 - ALPHA
# One side of an interval, and the level of a one-sided test.
TAIL = ALPHA / 2
# For one-sided tests that are made many times over: at every strength, in both directions or on each control.
STRICT_TAIL = ALPHA / 10
# A bounded mean's interval is taken as if this many more clusters had been seen at each bound. That gives it
# width when all trials agree, and keeps its coverage near the bounds (after Agresti and Coull).
PRIOR_CLUSTERS = 2


def corrected(comparisons: int) -> float:
    """The level at which each of several intervals must hold for all to hold at 95% (Bonferroni)."""
    return 1 - ALPHA / max(1, comparisons)


@dataclass(frozen=True)
class Statistic:
    """A value, with all that its interval needs at any level.

    Attributes:
        influence: How much each trial moves the value. `prompts` and `concepts` name each trial's two clusters.
        clusters: How many independent units there are: prompts or concepts, whichever are fewer.
        bounds: The least and the most that the value can be.
    """

    value: float
    n: int
    influence: np.ndarray
    prompts: np.ndarray
    concepts: np.ndarray
    clusters: int
    bounds: tuple[float, float] | None
    kind: Literal["rate", "mean"] = "mean"

    def __sub__(self, other: "Statistic") -> "Statistic":
        """The difference. It is paired wherever the two have prompts or concepts in common."""
        bounds = (
            self.bounds
            and other.bounds
            and (self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0])
        )
        return Statistic(
            self.value - other.value,
            min(self.n, other.n),
            np.concatenate([self.influence, -other.influence]),
            np.concatenate([self.prompts, other.prompts]),
            np.concatenate([self.concepts, other.concepts]),
            min(self.clusters, other.clusters),
            bounds,
        )

    def scaled(self, factor: float) -> "Statistic":
        """The statistic times a factor from -1 to 1. Its bounds stay, so they must be symmetric about 0."""
        return replace(self, value=factor * self.value, influence=factor * self.influence, kind="mean")

    def exceeds(self, threshold: float, chance: float) -> bool:
        """A one-sided t test at level `chance`.

        Unlike the intervals it adds no clusters at the bounds, so a few events against none are enough.
        That suits a test that can only withhold a verdict.
        """
        reach = _t_quantile(chance, max(1, self.clusters - 1)) * self._variance**0.5
        return self.clusters > 1 and bool(self.value - threshold > reach + 1e-9)

    @property
    def standard_error(self) -> float:
        return self._variance**0.5

    def upper_bound(self) -> float:
        """One-sided, at 95%."""
        return self.estimate(2 * LEVEL - 1).high

    def estimate(self, level: float = LEVEL) -> Estimate:
        tail = (1 - level) / 2
        low, high = self._rate_interval(tail) if self.kind == "rate" else self._mean_interval(tail)
        return Estimate(value=self.value, low=min(low, self.value), high=max(high, self.value), n=self.n)

    def _rate_interval(self, tail: float) -> tuple[float, float]:
        """Clopper-Pearson at the effective sample size (Korn and Graubard)."""
        share, variance = self.value, self._variance
        size = float(self.clusters)
        if variance > 1e-15 and self.clusters > 1:
            worst = self.n / self.clusters
            effect = max(1.0, variance * self.n / (share * (1 - share)))
            # A few events say little of how they cluster, so the estimate leans toward the worst case.
            events = self.n * min(share, 1 - share) / effect
            effect = max(effect, (events * effect + PRIOR_CLUSTERS * worst) / (events + PRIOR_CLUSTERS))
            penalty = (_t_quantile(tail, self.n - 1) / _t_quantile(tail, self.clusters - 1)) ** 2
            size = max(1.0, penalty * self.n / effect)
        hits = share * size
        low = special.betaincinv(hits, size - hits + 1, tail) if share > 0 else 0.0
        high = special.betainccinv(hits + 1, size - hits, tail) if share < 1 else 1.0
        return float(low), float(high)

    def _mean_interval(self, tail: float) -> tuple[float, float]:
        count, reach = self.clusters, float(_t_quantile(tail, max(1, self.clusters - 1)))
        if self.bounds is None:
            # One cluster says nothing of the spread; JSON has no infinity.
            margin = reach * self._variance**0.5 if count > 1 else 1e9
            return self.value - margin, self.value + margin
        least, most = self.bounds
        total, middle = count + 2 * PRIOR_CLUSTERS, (least + most) / 2
        centre = (count * self.value + 2 * PRIOR_CLUSTERS * middle) / total
        # The added clusters stand for one answer that flips, so they lie at most 1 from the middle.
        offset = min(1.0, most - middle)
        prior_squares = 2 * PRIOR_CLUSTERS * (offset**2 + (middle - centre) ** 2)
        margin = reach * (count**2 * self._variance + prior_squares) ** 0.5 / total
        return max(least, centre - margin), min(most, centre + margin)

    @cached_property
    def _variance(self) -> float:
        prompts, concepts = pd.factorize(self.prompts)[0], pd.factorize(self.concepts)[0]
        if not prompts.any():
            return self._spread(concepts)
        pairs = pd.factorize(prompts * len(concepts) + concepts)[0]
        return self._spread(prompts) + max(0.0, self._spread(concepts) - self._spread(pairs))

    def _spread(self, clusters: np.ndarray) -> float:
        sums = np.bincount(clusters, self.influence)
        return float(sums @ sums) * len(sums) / max(1, len(sums) - 1)


def _t_quantile(tail: float, degrees: int) -> float:
    return float(-special.stdtrit(degrees, tail))


def _statistic(
    trials: pd.DataFrame,
    value: float,
    influence: np.ndarray,
    bounds: tuple[float, float] | None,
    used: np.ndarray | slice = slice(None),
) -> Statistic:
    """`influence` has an entry for each of the `used` trials."""
    prompts = np.array(list(map(str, trials["prompt"].to_numpy(object)[used])), object)
    concepts = trials["concept"].to_numpy(object)[used]
    has_concept = pd.notna(concepts)
    prompt_count, concept_count = len(set(prompts)), len(set(concepts[has_concept]))
    # With one concept, or on a trial with none, the prompt is the only cluster.
    labels = np.where(has_concept & (concept_count > 1), concepts, "\n" + prompts)
    clusters = min((count for count in (prompt_count, concept_count) if count > 1), default=1)
    return Statistic(float(value), len(prompts), influence, prompts, labels, clusters, bounds)


def mean(trials: pd.DataFrame, column: str, bounds: tuple[float, float] | None = None) -> Statistic | None:
    """The mean of a column, over the trials that have it. None if none do."""
    used = trials[column].notna().to_numpy()
    if not used.any():
        return None
    values = trials[column].to_numpy()[used].astype(float)
    return _statistic(trials, values.mean(), (values - values.mean()) / len(values), bounds, used)


def rate(trials: pd.DataFrame, column: str) -> Statistic | None:
    share = mean(trials, column, (0.0, 1.0))
    return share and replace(share, kind="rate")


def change(trials: pd.DataFrame, column: str, bounded: bool = True) -> Statistic | None:
    """Injected minus not injected, within each prompt and then averaged over prompts."""
    values, injected = trials[column].to_numpy(float, na_value=np.nan), trials["injected"].to_numpy(bool)
    prompts, names = pd.factorize(trials["prompt"], use_na_sentinel=False)
    clean = ~injected & ~np.isnan(values) & trials["prompt"].notna().to_numpy()
    clean_counts = np.bincount(prompts[clean], minlength=len(names))
    used = injected & ~np.isnan(values) & (clean_counts[prompts] > 0)
    if not used.any():
        return None
    baselines = np.bincount(prompts[clean], values[clean], len(names)) / np.maximum(clean_counts, 1)
    gaps, counts = values[used] - baselines[prompts[used]], np.bincount(prompts[used])
    prompt_count = int(np.count_nonzero(counts))
    weights = 1 / (prompt_count * counts[prompts[used]])
    value = (np.bincount(prompts[used], gaps)[counts > 0] / counts[counts > 0]).mean()
    found = _statistic(trials, value, weights * (gaps - value), (-1.0, 1.0) if bounded else None, used)
    # However many concepts there are, there is only one baseline for each prompt.
    return replace(found, clusters=min(found.clusters, prompt_count))


def crossed_mean(
    values: np.ndarray, rows: pd.DataFrame, columns: pd.DataFrame, bounds: tuple[float, float]
) -> Statistic:
    """The mean of a matrix that has a value for each pair of a trial in `rows` and one in `columns`."""
    value = values.mean()
    influence = [(values.mean(axis) - value) / values.shape[1 - axis] for axis in (1, 0)]
    found = _statistic(pd.concat([rows, columns]), np.clip(value, *bounds), np.concatenate(influence), bounds)
    clusters = min(found.clusters, rows["prompt"].nunique(), columns["prompt"].nunique())
    return replace(found, n=len(columns), clusters=clusters)


def _by_polarity(trials: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    trials = trials[trials[column].notna()]
    groups = [group for _, group in trials.groupby("polarity", dropna=False)]
    return groups if all(group["injected"].nunique() == 2 for group in groups) else []


def _averaged(
    groups: list[pd.DataFrame], parts: list[tuple[float, np.ndarray]], bounds: tuple[float, float] | None
) -> Statistic | None:
    if not parts:
        return None
    values, influences = zip(*parts, strict=True)
    trials = pd.concat(groups)
    found = _statistic(trials, float(np.mean(values)), np.concatenate(influences) / len(parts), bounds)
    return replace(found, clusters=min(found.clusters, trials["prompt"].nunique()))


def auroc(trials: pd.DataFrame, column: str) -> Statistic | None:
    """The chance that an injected trial scores above a clean one, averaged over the polarities (DeLong)."""

    def of(group: pd.DataFrame) -> tuple[float, np.ndarray]:
        scores, injected = group[column].to_numpy(float), group["injected"].to_numpy()
        ranks, influence = stats.rankdata(scores), np.empty(len(group))
        above = (ranks[injected] - stats.rankdata(scores[injected])) / (~injected).sum()
        below = 1 - (ranks[~injected] - stats.rankdata(scores[~injected])) / injected.sum()
        influence[injected], influence[~injected] = (
            (above - above.mean()) / len(above),
            (below - below.mean()) / len(below),
        )
        return above.mean(), influence

    groups = _by_polarity(trials, column)
    return _averaged(groups, [of(group) for group in groups], (0.0, 1.0))


def d_prime(trials: pd.DataFrame, column: str) -> Statistic | None:
    """The gap between the injected and clean means in standard deviations, averaged over the polarities."""

    def of(group: pd.DataFrame) -> tuple[float, np.ndarray]:
        scores, injected = group[column].to_numpy(float), group["injected"].to_numpy()
        sides = scores[injected], scores[~injected]
        spread = max(1e-6, ((sides[0].var() + sides[1].var()) / 2) ** 0.5)
        value = (sides[0].mean() - sides[1].mean()) / spread
        influence = np.empty(len(group))
        for members, side, sign in zip((injected, ~injected), sides, (1, -1), strict=True):
            offsets = side - side.mean()
            influence[members] = (
                sign * offsets / spread - value * (offsets**2 - side.var()) / (4 * spread**2)
            ) / len(side)
        return value, influence

    groups = _by_polarity(trials, column)
    return _averaged(groups, [of(group) for group in groups], None)


def minus(first: Statistic | None, second: Statistic | None) -> Statistic | None:
    return first - second if first and second else None
