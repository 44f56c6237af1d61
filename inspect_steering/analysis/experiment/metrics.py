"""A task's own metrics, computed by Inspect on resampled scores."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from inspect_ai.log import EvalLog, EvalSample, recompute_metrics
from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL

from inspect_steering.analysis.experiment.arms import ArmLog, Row
from inspect_steering.analysis.experiment.resampling import Units
from inspect_steering.formats.logs import as_number
from inspect_steering.formats.records import Arm

DRAWS = 200
MOST_WORDS = 10
# The names of metrics that are only another metric's error bar.
_ERROR_BAR = re.compile(
    r".*(?:stderr|stddev).*|(?:.*[_/])?(?:std|var|variance|sem|ci(?:_?\d+|_wilson)?(?:_(?:low|high|upp)(?:er)?)?)"
)
# Units are changed in this many blocks, to see how far one can move a figure.
PROBES = 200


@dataclass(frozen=True)
class Figure:
    """One number in a log's results. `key` is the scorer's name, unless the metric reads one key of its scores."""

    scorer: str
    key: str
    reducer: str | None
    metric: str

    @property
    def score(self) -> str:
        return self.scorer if self.key == self.scorer else f"{self.scorer}.{self.key}"

    @property
    def is_mean(self) -> bool:
        return self.metric.rpartition("/")[2] in ("accuracy", "mean") and self.reducer in (None, "mean")


def figures(log: EvalLog) -> dict[Figure, float]:
    """What `inspect eval` prints, without error bars."""
    found = {}
    for score in log.results.scores if log.results else ():
        for number, (name, each) in enumerate(score.metrics.items()):
            kinds = [each.params.get("metric")] if each.group == "grouped" else [each.group, name]
            # A task may report a spread for its own sake.
            if number == 0 or not any(_is_error_bar(kind) for kind in kinds):
                found[Figure(score.scorer, score.name, score.reducer, name)] = each.value
    return found


def _is_error_bar(metric: Any) -> bool:
    """A metric that is another's argument is logged as a record."""
    return bool(_ERROR_BAR.fullmatch(str(metric.get("name") if isinstance(metric, dict) else metric)))


def recomputed(log: ArmLog, samples: list[EvalSample]) -> dict[Figure, float]:
    """Empty if the metrics cannot be built from the log in this process, or fail on these scores."""
    trial = log.header.model_copy(update={"samples": samples})
    try:
        recompute_metrics(trial)
    except Exception:
        return {}
    return figures(trial)


def resampled(logs: Mapping[str, ArmLog], units: Units, wanted: Sequence[Figure]) -> dict[str, np.ndarray]:
    """For each arm, its figures as [variant, draw, figure]. In each variant the made-up unit has other scores."""
    extremes = _extremes_by_scorer(logs)
    variants, draws, found = max([2, *map(len, extremes.values())]), units.draws(DRAWS), {}
    for name, log in logs.items():
        groups = [_scored(log, group) for group in units.groups]
        found[name] = np.full((variants, DRAWS, len(wanted)), math.nan)
        for variant in range(variants):
            turn = variant + (name != Arm().name)
            values = {scorer: each[turn % len(each)] for scorer, each in extremes.items()}
            made_up = [_with_values(sample, values) for sample in next(filter(None, groups), [])]
            for number, counts in enumerate(draws):
                drawn = recomputed(log, _drawn([*groups, made_up], counts, units.kind == "epochs"))
                found[name][variant, number] = [drawn.get(each, math.nan) for each in wanted]
    return found


def drawn_once(log: ArmLog, units: Units) -> dict[Figure, float]:
    """The figures of the resample that has each unit once. They are the log's own, if resampling is sound."""
    groups = [_scored(log, group) for group in units.groups]
    return recomputed(log, _drawn(groups, np.ones(len(groups), int), units.kind == "epochs"))


def subset_errors(logs: Mapping[str, ArmLog], units: Units, wanted: Sequence[Figure]) -> dict[Figure, float]:
    """A floor on the error of each figure that averages only some of the samples, as `grouped` metrics do.

    Those samples may be few, and may not include the made-up unit. How far one unit moves the figure tells how few.
    """
    log, extremes, count = logs[Arm().name], _extremes_by_scorer(logs), min(PROBES, len(units.groups))
    blocks = [
        _scored(log, [row for group in units.groups[at::count] for row in group]) for at in range(count)
    ]
    sides = [{scorer: each[end] for scorer, each in extremes.items()} for end in (0, -1)]
    lows, highs = ([[_with_values(each, side) for each in block] for block in blocks] for side in sides)

    def measure(
        usual: list[list[EvalSample]], other: list[list[EvalSample]], changed: int | None
    ) -> np.ndarray:
        found = recomputed(
            log, [each for at in range(count) for each in (other if at == changed else usual)[at]]
        )
        return np.array([found.get(each, math.nan) for each in wanted], float)

    low, high = measure(lows, highs, None), measure(highs, lows, None)
    # One sample moves a maximum only one way, and a mean both ways.
    pulls = [
        np.minimum(abs(measure(lows, highs, at) - low), abs(measure(highs, lows, at) - high))
        for at in range(count)
    ]
    return {
        figure: float(4 * pull * reach / (pull + reach))
        for figure, pull, reach in zip(wanted, np.fmax.reduce(pulls), abs(high - low), strict=True)
        if pull > 1.5 * reach / count
    }


def _extremes_by_scorer(logs: Mapping[str, ArmLog]) -> dict[str, list[Any]]:
    seen: dict[str, list[Any]] = {}
    for sample in (sample for log in logs.values() for sample in log.samples.values()):
        for scorer, score in (sample.scores or {}).items():
            seen.setdefault(scorer, []).append(score.value)
    return {scorer: _extremes(values) for scorer, values in seen.items()}


def _scored(log: ArmLog, rows: Sequence[Row]) -> list[EvalSample]:
    return [sample for row in rows if (sample := log.samples.get(row)) and sample.scores]


def _drawn(groups: Sequence[list[EvalSample]], counts: np.ndarray, are_epochs: bool) -> list[EvalSample]:
    """Inspect reduces the scores that share an id, so a sample that is drawn twice needs two."""
    copies = enumerate(groups[number] for number in np.repeat(range(len(groups)), counts))
    if are_epochs:
        return [sample for _, group in copies for sample in group]
    return [
        sample.model_copy(update={"id": f"{sample.id} {copy}"}) for copy, group in copies for sample in group
    ]


def _with_values(sample: EvalSample, values: Mapping[str, Any]) -> EvalSample:
    scores = {
        name: each.model_copy(update={"value": values[name]}) for name, each in (sample.scores or {}).items()
    }
    return sample.model_copy(update={"scores": scores})


def _extremes(values: Sequence[Any]) -> list[Any]:
    """The lowest and the highest score that the scorer could give, as far as these show, or else each of its words."""
    if records := [each for each in values if isinstance(each, Mapping)]:
        keys = {key: _extremes([each[key] for each in records if key in each]) for key in records[0]}
        turns = range(max(map(len, keys.values()), default=1))
        return [{key: each[turn % len(each)] for key, each in keys.items()} for turn in turns]
    distinct = list({repr(each): each for each in values}.values())
    numbers = [as_number(each) for each in distinct]
    if None in numbers:
        return distinct[:MOST_WORDS]
    ranked = sorted(
        (number, at) for at, number in enumerate(numbers) if number is not None and not math.isnan(number)
    )
    if not ranked:
        return distinct[:1]
    low, high = distinct[ranked[0][1]], distinct[ranked[-1][1]]
    if low in (CORRECT, INCORRECT, NOANSWER, PARTIAL):
        return [INCORRECT, CORRECT]
    if not isinstance(low, str) and ranked[0][0] >= 0 and ranked[-1][0] <= 1:
        return [type(low)(0), type(high)(1)]
    return [low, high]
