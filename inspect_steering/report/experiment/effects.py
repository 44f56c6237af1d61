"""Whether steering changes a score, and by more than control vectors do.

Each vector, the user's and the controls alike, is given the furthest that it stands out from the others, at any
multiple and on any score. If the user's is drawn like the controls, it is first of n by chance once in n times,
however many multiples and scores there are (Westfall and Young's max-T).
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from inspect_steering.records import OWN_VECTOR, Arm, Design
from inspect_steering.report.experiment.schema import Effect, Outcome, ScoreResult
from inspect_steering.scorers.statistics import LEVEL, Estimate, corrected, mean

CHANCE = round(1 - LEVEL, 9)
LEAST_CONTROLS = math.ceil(1 / CHANCE) - 1
# Where more of the samples lack a score, those that are left may be a biased choice.
MOST_MISSING = 0.05
# The standard deviation of a normal distribution, in median absolute deviations.
MAD_TO_SD = 1.4826


def judge_scores(
    tables: Mapping[str, pd.DataFrame], design: Design, margin: float
) -> tuple[list[ScoreResult], list[str]]:
    """Each score's effects and finding, and the controls that had scores enough to count."""
    scored = {name: table.notna().groupby(level=0).mean() for name, table in tables.items()}
    tables = {name: table.groupby(level=0).mean() for name, table in tables.items()}
    gaps = {name: _gaps(table, design) for name, table in tables.items()}
    controls = [vector for vector in design.controls if _is_complete(vector, design, gaps.values())]
    vectors = [OWN_VECTOR, *controls]
    cells = {
        (name, multiple): own[[Arm(vector=vector, multiple=multiple).name for vector in vectors]]
        for name, own in gaps.items()
        for multiple in design.multiples
    }
    distances = {key: _standing_out(cell) for key, cell in cells.items()}
    furthest = np.max(list(distances.values()), axis=0)[1:] if cells else np.empty(0)
    level = corrected(len(cells))

    results = []
    for name, table in tables.items():
        unit, effects = _unit(table), []
        for multiple in design.multiples:
            cell = cells[name, multiple]
            p_value = (1 + (furthest >= distances[name, multiple][0] * (1 - 1e-9)).sum()) / len(vectors)
            own, strict = cell.iloc[:, 0], paired_change(cell.iloc[:, 0], unit, level)
            effect = Effect(
                multiple=multiple,
                change=paired_change(own, unit),
                changed=bool(strict and (strict.low > 0 or strict.high < 0)),
                controls=dict(zip(controls, cell.iloc[:, 1:].mean().fillna(0), strict=True)),
                p_value=p_value if controls else None,
                missing=_missing(scored[name], Arm(vector=OWN_VECTOR, multiple=multiple)),
            )
            effects.append(effect.model_copy(update={"finding": _finding(effect, margin * unit)}))
        instructed = {
            text: paired_change(gaps[name][Arm(instruction=text).name], unit) for text in design.instructions
        }
        results.append(
            ScoreResult(
                name=name,
                finding=overall(effects),
                unsteered=table[Arm().name].mean() if table[Arm().name].count() else None,
                margin=margin * unit,
                effects=effects,
                instructions={text: change for text, change in instructed.items() if change},
            )
        )
    return results, controls


def _gaps(table: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Each arm's scores less the unsteered ones. An arm that has no log is all missing."""
    scored = table.dropna(subset=Arm().name)
    names = [arm.name for arm in (*design.own_arms, *design.arms(*design.controls))]
    return scored.reindex(columns=names).sub(scored[Arm().name], axis="index")


def _missing(scored: pd.DataFrame, arm: Arm) -> int:
    """How many samples have a score only with the steering, or only without. An epoch counts for its share."""
    return math.ceil(round((scored.get(arm.name, 0) - scored[Arm().name]).abs().sum(), 9))


def _is_complete(vector: str, design: Design, gaps: Iterable[pd.DataFrame]) -> bool:
    """A control with few scores would seem to do little. A score that the user's own arms lack as often is excused."""
    # A score that no unsteered sample has gives NaN here, which must not count against a control.
    return not any(
        each[arm.name].isna().mean() > MOST_MISSING + each[own.name].isna().mean()
        for each in gaps
        for arm, own in zip(design.arms(vector), design.arms(OWN_VECTOR), strict=True)
    )


def _standing_out(cell: pd.DataFrame) -> np.ndarray:
    """How far each vector's change lies beyond the median one, in the spread of all and its own standard error."""
    changes, errors = cell.mean().fillna(0).to_numpy(), cell.sem().fillna(0).to_numpy()
    offsets = changes - np.median(changes)
    spread = np.hypot(MAD_TO_SD * np.median(np.abs(offsets)), errors)
    # To change a score less than the others do is not to stand out.
    beyond = np.where(offsets * changes > 0, np.abs(offsets), 0)
    return beyond / np.maximum(spread, 0.01 * np.abs(changes).max() or 1)


def _unit(table: pd.DataFrame) -> float:
    """1 for a score from 0 to 1. Otherwise two unsteered standard deviations, which is what 1 is to a coin's toss."""
    if table.min(axis=None) >= 0 and table.max(axis=None) <= 1:
        return 1.0
    if (unsteered := table[Arm().name].dropna()).empty:
        return 1.0
    return float(2 * unsteered.std(ddof=0) or abs(unsteered.mean()) or 1)


def paired_change(gaps: pd.Series, unit: float, level: float = LEVEL) -> Estimate | None:
    """As for a rate, the interval allows for a few unseen samples that change as much as any seen one did."""
    size = gaps.abs().max() if gaps.any() else unit
    samples = pd.DataFrame({"gap": gaps.to_numpy() / size, "prompt": gaps.index, "concept": None})
    if (found := mean(samples, "gap", (-1.0, 1.0))) is None:
        return None
    estimate = found.estimate(level)
    return estimate.model_copy(
        update={key: size * getattr(estimate, key) for key in ("value", "low", "high")}
    )


def _finding(effect: Effect, margin: float) -> Outcome:
    change = effect.change
    if change is None or effect.missing > MOST_MISSING * (change.n + effect.missing):
        return "inconclusive"
    if effect.changed:
        if effect.p_value is not None and effect.p_value <= CHANCE:
            return "specific"
        reach = max(map(abs, effect.controls.values()), default=0)
        return "not_specific" if abs(change.value) <= reach * (1 + 1e-9) else "inconclusive"
    return "no_effect" if max(-change.low, change.high) < margin and not effect.missing else "inconclusive"


def overall(effects: Iterable[Effect]) -> Outcome:
    """One `specific` effect is enough, and `no_effect` takes them all."""
    found = {(each.finding, each.changed) for each in effects}
    if ("specific", True) in found:
        return "specific"
    if ("not_specific", True) in found and ("inconclusive", True) not in found:
        return "not_specific"
    return "no_effect" if found == {("no_effect", False)} else "inconclusive"
