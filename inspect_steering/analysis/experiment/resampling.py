"""An interval for the change in any metric: a paired bootstrap, with one more unit than was seen.

A plain bootstrap has no width where all samples agree, and knows nothing of a rare large effect that they missed.
So a made-up unit, which goes from one extreme score to another, joins the draws. For a rate that gives about the
Clopper-Pearson bound.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import stats

from inspect_steering.analysis.experiment.arms import ArmLog, Row
from inspect_steering.analysis.statistics import TAIL
from inspect_steering.errors import SteeringError, one_of
from inspect_steering.formats.protocol import SAMPLING_KEY
from inspect_steering.formats.records import Arm

MEAN_DRAWS = 4000
# With fewer scenarios than this, and more epochs, a finding is about those very scenarios.
FEW_SCENARIOS = 10


@dataclass(frozen=True)
class Units:
    """The groups of samples and epochs that are independent of each other."""

    kind: Literal["samples", "clusters", "epochs"]
    groups: list[list[Row]]

    def draws(self, count: int) -> np.ndarray:
        """How often each unit, and last the made-up one, is in each of `count` resamples."""
        size = len(self.groups) + 1
        return np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), count)


class Spread(BaseModel):
    """The 95% range of a resampled change, and its standard deviation."""

    low: float
    high: float
    deviation: float

    @classmethod
    def of(cls, variants: Sequence[np.ndarray]) -> "Spread | None":
        """Each variant has the resampled changes with another made-up unit."""
        drawn = [each[np.isfinite(each)] for each in variants]
        if not drawn or min(map(len, drawn)) < len(variants[0]) / 2:
            return None
        return cls(
            low=min(np.quantile(each, TAIL, method="lower") for each in drawn),
            high=max(np.quantile(each, 1 - TAIL, method="higher") for each in drawn),
            deviation=max(each.std() for each in drawn),
        )

    def at(self, level: float) -> tuple[float, float]:
        """There are too few draws in the far tails, so the range is extended as a normal one would be."""
        further = (stats.norm.isf((1 - level) / 2) - stats.norm.isf(TAIL)) * self.deviation
        return self.low - further, self.high + further


def choose_units(logs: Mapping[str, ArmLog], cluster: str | None) -> Units:
    """`logs` are those of the user's own arms."""
    samples = logs[Arm().name].samples
    keys, epochs = ({row[part] for row in samples} for part in (0, 1))
    by_epoch = not cluster and len(keys) < min(FEW_SCENARIOS, len(epochs)) and _epochs_are_draws(logs)
    groups: dict[object, list[Row]] = defaultdict(list)
    for (key, epoch), sample in samples.items():
        if cluster and cluster not in sample.metadata:
            raise SteeringError(
                f"Sample {sample.id} has no metadata {cluster!r} to cluster by. {one_of(cluster, sample.metadata)}"
            )
        groups[repr(sample.metadata[cluster]) if cluster else epoch if by_epoch else key].append((key, epoch))
    return Units("clusters" if cluster else "epochs" if by_epoch else "samples", list(groups.values()))


def _epochs_are_draws(logs: Mapping[str, ArmLog]) -> bool:
    """Greedy epochs repeat one reply, and are no more evidence than it is."""
    header = logs[Arm().name].header
    if header.plan.config.temperature or header.eval.model_generate_config.temperature:
        return True
    for log in logs.values():
        recorded = ((each.output.metadata or {}).get(SAMPLING_KEY, {}) for each in log.samples.values())
        if any(each.get("temperature") for each in recorded):
            return True
        replies = {(key, sample.output.completion) for (key, _), sample in log.samples.items()}
        if len(replies) > len({key for key, _ in log.samples}):
            return True
    return False


def mean_spreads(
    table: pd.DataFrame, arms: Sequence[str], units: Units, extremes: tuple[float, float]
) -> dict[str, Spread | None]:
    """For a plain mean. `table` has a row for each sample and epoch, and a column for each arm."""
    unit_of = {row: number for number, group in enumerate(units.groups) for row in group}
    rows = table.reindex(index=list(unit_of), columns=[Arm().name, *arms])
    # A sample counts once, however many of its epochs were scored.
    weights = rows.notna() / rows.notna().groupby(level=0).transform("sum").clip(lower=1)
    sums, sizes = (
        each.groupby(list(unit_of.values())).sum().to_numpy() for each in (rows * weights, weights)
    )
    draws, size = units.draws(MEAN_DRAWS), sizes[:, 0].mean()
    made_up = draws[:, -1:] * size
    totals, counts = draws[:, :-1] @ sums, draws[:, :-1] @ sizes + made_up
    with np.errstate(invalid="ignore", divide="ignore"):
        lowered, raised = ((totals + made_up * extreme) / counts for extreme in extremes)
    return {
        arm: Spread.of([raised[:, at] - lowered[:, 0], lowered[:, at] - raised[:, 0]])
        for at, arm in enumerate(arms, 1)
    }
