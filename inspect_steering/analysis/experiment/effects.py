"""Whether steering changes a score, and by more than control vectors do.

Each vector, the user's and the controls alike, gets a standing: how far it stands out over all the multiples, on
the score where that is furthest. If the user's is drawn like the controls, it is first of n by chance once in n
times, however many multiples and scores there are (after Westfall and Young).
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inspect_steering.analysis.experiment.task_scores import UNSTEERED, Measured
from inspect_steering.analysis.statistics import ALPHA, LEVEL, corrected
from inspect_steering.formats.records import OWN_VECTOR, Arm, Design
from inspect_steering.formats.report import Effect, Estimate, ExperimentFinding, ScoreResult

LEAST_CONTROLS = math.ceil(1 / ALPHA) - 1
# Where more of the samples lack a score, those that are left may be a biased choice.
MOST_MISSING = 0.05
# The standard deviation of a normal distribution, in median absolute deviations.
MAD_TO_SD = 1.4826
# One multiple adds no more to a standing than this many deviations do. A control that breaks the model at one
# multiple then ranks below steering that works at several.
FURTHEST = 4


@dataclass(frozen=True)
class EffectTest:
    """`units` is how many independent ones there are, and `unfinished` counts such samples for each arm."""

    design: Design
    margin: float
    units: int
    unfinished: Mapping[str, float]

    def controls(self, scores: Sequence[Measured]) -> list[str]:
        """The control vectors that count. One whose samples often have no score would flatter the user's vector."""
        return [
            vector
            for vector in self.design.controls
            if all(
                _is_complete(score, arm.name, own.name)
                for score in scores
                for arm, own in zip(self.design.arms(vector), self.design.arms(OWN_VECTOR), strict=True)
            )
        ]

    def results(self, scores: Sequence[Measured], controls: Sequence[str]) -> list[ScoreResult]:
        changes = [self._changes(score, [OWN_VECTOR, *controls]) for score in scores]
        standings = [self._standings(each, score.unit) for each, score in zip(changes, scores, strict=True)]
        level, results = corrected(len(scores) * len(self.design.multiples)), []
        for score, moved, standing in zip(scores, changes, standings, strict=True):
            rivals = np.max(standings, axis=0)[1:]
            p_value = (1 + (rivals >= standing[0] * (1 - 1e-9)).sum()) / len(standing) if controls else None
            effects = [
                self._effect(score, arm, dict(zip(controls, moved[1:, at], strict=True)), p_value, level)
                for at, arm in enumerate(self.design.arms(OWN_VECTOR))
            ]
            instructed = {
                text: self._change(score, Arm(instruction=text).name) for text in self.design.instructions
            }
            results.append(
                ScoreResult(
                    name=score.name,
                    finding=overall(effects),
                    unsteered=score.values.get(UNSTEERED),
                    margin=self.margin * score.unit,
                    effects=effects,
                    instructions={text: change for text, change in instructed.items() if change},
                )
            )
        return results

    def _changes(self, score: Measured, vectors: Sequence[str]) -> np.ndarray:
        """Each vector's change from unsteered, as [vector, multiple]. It is 0 where there is no figure."""
        values = [
            [score.values.get(arm.name, math.nan) for arm in self.design.arms(each)] for each in vectors
        ]
        return np.nan_to_num(np.array(values) - score.values.get(UNSTEERED, math.nan))

    def _standings(self, changes: np.ndarray, unit: float) -> np.ndarray:
        # Where most vectors change nothing, a few flipped samples must not pass for a great deal.
        least = unit * max(self.margin, self.units**-0.5) / 2
        deviations = np.abs(changes) / np.hypot(MAD_TO_SD * np.median(np.abs(changes), axis=0), least)
        # A high power lets the furthest multiples decide, and the small term breaks ties between capped ones.
        return (np.minimum(deviations, FURTHEST) ** 4 + np.log1p(deviations)).sum(axis=1)

    def _change(self, score: Measured, arm: str, level: float = LEVEL) -> Estimate | None:
        if not (spread := score.spreads.get(arm)) or not {arm, UNSTEERED} <= score.values.keys():
            return None
        value, (low, high) = score.values[arm] - score.values[UNSTEERED], spread.at(level)
        return Estimate(value=value, low=min(low, value), high=max(high, value), n=self.units)

    def _effect(
        self, score: Measured, arm: Arm, controls: dict[str, float], p_value: float | None, level: float
    ) -> Effect:
        missing, unfinished = score.missing.get(arm.name, 0), self.unfinished.get(arm.name, 0)
        unsure = (missing + unfinished) / max(
            1, score.scored.get(UNSTEERED, 0), score.scored.get(arm.name, 0)
        )
        strict = self._change(score, arm.name, level)
        effect = Effect(
            multiple=arm.multiple,
            steered=score.values.get(arm.name),
            change=self._change(score, arm.name),
            # The change must hold however the missing and unfinished samples would have scored.
            changed=bool(
                strict and unsure <= MOST_MISSING and max(strict.low, -strict.high) > unsure * score.unit
            ),
            controls=controls,
            p_value=p_value,
            missing=math.ceil(round(missing, 9)),
            unfinished=math.ceil(round(unfinished, 9)),
        )
        if effect.change and effect.changed:
            effect.finding = _against_controls(effect.change.value, effect)
        elif effect.change and not unsure:
            fall, rise = bounds_of_no_effect(
                score.values[UNSTEERED], self.margin * score.unit, score.is_share
            )
            effect.finding = (
                "no_effect" if -effect.change.low < fall and effect.change.high < rise else "inconclusive"
            )
        return effect


def _is_complete(score: Measured, control: str, own: str) -> bool:
    if not {own, UNSTEERED} <= score.values.keys():
        return True
    least = min(score.scored[own], score.scored[UNSTEERED]) - MOST_MISSING * score.scored[UNSTEERED]
    return score.scored.get(control, 0) >= least and control in score.scored


def _against_controls(change: float, effect: Effect) -> ExperimentFinding:
    if abs(change) <= max(map(abs, effect.controls.values()), default=0) * (1 + 1e-9):
        return "not_specific"
    return "specific" if effect.p_value is not None and effect.p_value <= ALPHA else "inconclusive"


def bounds_of_no_effect(unsteered: float, margin: float, is_share: bool) -> tuple[float, float]:
    """The fall and the rise to rule out. A rare behaviour cannot fall by the margin, so halving it counts."""
    if not is_share:
        return margin, margin
    return min(margin, unsteered / 2 or margin), min(margin, (1 - unsteered) / 2 or margin)


def overall(effects: Iterable[Effect]) -> ExperimentFinding:
    """One `specific` effect is enough, and `no_effect` takes them all."""
    found = {(each.finding, each.changed) for each in effects}
    if ("specific", True) in found:
        return "specific"
    if ("not_specific", True) in found and ("inconclusive", True) not in found:
        return "not_specific"
    return "no_effect" if found == {("no_effect", False)} else "inconclusive"
