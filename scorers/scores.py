"""The one shape of all our scores: a flat record, which `inspect view` shows as columns."""

from collections.abc import Callable
from typing import Any

from inspect_ai.scorer import Metric, Score, Scorer, scorer
from inspect_ai.solver import TaskState

from inspect_steering.errors import SteeringError
from inspect_steering.protocol import UNANSWERED_KEY, Readings
from inspect_steering.replies import readings_of, receipt_of
from inspect_steering.scorers.metrics import measured

LABELS = ("condition", "arm", "setting", "concept", "strength")


def task_scorer(*first_metrics: Metric) -> Callable[[Callable[[], Scorer]], Callable[[], Scorer]]:
    """Register `name()` as the scorer `steering_name`, with that task's measures as its metrics."""

    def register(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
        as_scorer = scorer([*first_metrics, measured(factory.__name__)], f"steering_{factory.__name__}")

        # A log keeps a scorer's name without its package, and `inspect score` looks up just that.
        # Inspect adds no package to the name of a function that belongs to no module.
        def unprefixed() -> Scorer:
            return factory()

        unprefixed.__module__ = ""
        as_scorer(unprefixed)
        return as_scorer(factory)

    return register


def checked_readings(state: TaskState) -> Readings:
    """The reply's readings. Raises unless its receipt agrees with the trial, whatever solver made it."""
    applied, planned = receipt_of(state.output).applied, state.metadata.get("injections")
    if planned is not None and len(applied) != len(planned):
        raise SteeringError(
            f"The trial has {len(planned)} injections and its receipt {len(applied)}, so it cannot be scored. "
            "Generate with the steer() solver."
        )
    return readings_of(state.output)


def unscored(reason: str) -> Score:
    return Score(value=float("nan"), explanation=reason)


def trial_score(state: TaskState, results: dict[str, Any], **details: Any) -> Score:
    """`results` become columns, after the trial's labels; `details` are for the report alone."""
    if (state.output.metadata or {}).get(UNANSWERED_KEY):
        return unscored(
            "the reply ended inside its reasoning; use -M enable_thinking=false or more --max-tokens"
        )
    labels = {key: state.metadata[key] for key in LABELS if key in state.metadata}
    value = {key: "" if label is None else label for key, label in labels.items()}
    value |= {
        key: int(result) if isinstance(result, bool) else result
        for key, result in results.items()
        if result is not None
    }
    kept = {key: detail for key, detail in details.items() if detail is not None}
    return Score(value=value, answer=state.output.completion, metadata=kept or None)
