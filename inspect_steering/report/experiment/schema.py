"""The content of `experiment` in `report.json`."""

from typing import Any, Literal

from pydantic import BaseModel

from inspect_steering.report.remarks import LogRemarks
from inspect_steering.results.parts import Answer
from inspect_steering.scorers.statistics import Estimate

Outcome = Literal["specific", "not_specific", "no_effect", "inconclusive"]


class Effect(BaseModel):
    """One score at one multiple.

    Attributes:
        change: From unsteered, paired by sample. None if no sample has both scores.
        changed: Its interval leaves out 0, even when widened for the number of multiples and scores.
        controls: Each control's change.
        p_value: The share of all vectors that stand out as far, at any multiple and on any score.
        missing: The samples that have a score unsteered and none here, or the reverse.
    """

    multiple: float
    finding: Outcome = "inconclusive"
    change: Estimate | None
    changed: bool
    controls: dict[str, float]
    p_value: float | None
    missing: int


class ScoreResult(BaseModel):
    """`unsteered` is its mean, `margin` the least change that counts, and `instructions` the change under each."""

    name: str
    finding: Outcome
    unsteered: float | None
    margin: float
    effects: list[Effect]
    instructions: dict[str, Estimate] = {}


class Dose(BaseModel):
    """One multiple of the steering.

    Attributes:
        finding: Over all the scores.
        why: The evidence for `noticed`.
        metrics: Those of the checks for damage and noticing, at this strength.
    """

    multiple: float
    strength: float
    finding: Outcome
    damaged: Answer
    noticed: Answer
    why: str
    metrics: dict[str, Estimate]
    remarks: LogRemarks | None = None


class Experiment(BaseModel):
    """A user's task under their steering.

    Attributes:
        controls: The control vectors that count.
        recommended_multiple: The least that is specific, undamaged and unnoticed, if any is.
        logs: Each arm's log.
    """

    task: str
    model: str
    injection: list[dict[str, Any]]
    strength: float
    samples: int
    epochs: int
    controls: list[str]
    finding: Outcome
    reason: str
    recommendation: str
    recommended_multiple: float | None
    scores: list[ScoreResult]
    doses: list[Dose]
    notes: list[str]
    logs: dict[str, str]
