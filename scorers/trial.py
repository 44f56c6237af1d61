"""What all our scorers share: registration, the check of a trial's injections, and the shape of a score."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import TaskState

from inspect_steering.errors import SteeringError
from inspect_steering.formats.protocol import UNANSWERED_KEY, YES, Readings
from inspect_steering.formats.replies import readings_of, receipt_of, was_too_long
from inspect_steering.scorers.metrics import measured
from inspect_steering.scorers.reader.fields import read_trial

LABELS = ("condition", "arm", "setting", "concept", "strength")

# The fields that `inspect view` shows. The others go in the score's metadata.
SHOWN = ("grade", "identified")


def register_unprefixed(as_scorer: Callable[..., Any], factory: Callable[..., Scorer]) -> None:
    """A log keeps a scorer's name without its package, and `inspect score` looks up just that."""

    @wraps(factory)
    def unprefixed(*args: Any, **kwargs: Any) -> Scorer:
        return factory(*args, **kwargs)

    # Inspect adds no package to the name of a function that belongs to no module.
    unprefixed.__module__ = ""
    as_scorer(unprefixed)


def task_scorer(factory: Callable[[], Scorer]) -> Callable[[], Scorer]:
    """Register `NAME()` as the scorer of `steering_NAME`, with that task's measures as its metrics.

    A trial that was skipped, or whose prompt did not fit in the context, is left unscored.
    """
    as_scorer = scorer([measured(factory.__name__)], f"steering_{factory.__name__}")

    @wraps(factory)
    def checked() -> Scorer:
        own = factory()

        async def score(state: TaskState, target: Target) -> Score | None:
            if reason := state.metadata.get("skipped"):
                return unscored(reason)
            if was_too_long(state.output):
                return unscored(str(state.output.error))
            return await own(state, target)

        return score

    register_unprefixed(as_scorer, checked)
    return as_scorer(checked)


def unscored(reason: str) -> Score:
    return Score(value=float("nan"), explanation=reason)


def trial_score(
    state: TaskState, results: dict[str, Any], needs_answer: bool = True, **details: Any
) -> Score:
    """`results` become columns, after the trial's labels; `details` are for the report alone.

    Args:
        needs_answer: False for results that come from the logits, which a reply that is still reasoning has too.
    """
    if needs_answer and (state.output.metadata or {}).get(UNANSWERED_KEY):
        return unscored(
            "the reply ended inside its reasoning; use -M enable_thinking=false or more --reasoning-tokens"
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


def checked_readings(state: TaskState) -> Readings:
    """The reply's readings. Raises unless its receipt agrees with the trial, whatever solver made it."""
    applied, planned = receipt_of(state.output).applied, state.metadata.get("injections")
    if planned is not None and len(applied) != len(planned):
        raise SteeringError(
            f"The trial has {len(planned)} injections and {len(applied)} were made, so it cannot be scored. "
            "Generate with the steer() solver."
        )
    return readings_of(state.output)


def continuation_logprobs(readings: Readings) -> list[float]:
    if not readings.continuations:
        raise SteeringError("The reply has no log-probabilities of continuations, so it cannot be scored.")
    return list(readings.continuations.values())


def yes_log_odds(readings: Readings) -> float:
    """From the continuations `YES + NO`, in that order."""
    import numpy as np

    logprobs = continuation_logprobs(readings)
    return float(np.logaddexp.reduce(logprobs[: len(YES)]) - np.logaddexp.reduce(logprobs[len(YES) :]))


async def read_score(state: TaskState, was_asked: bool, results: dict[str, Any], **details: Any) -> Score:
    """A trial's score, with what its reply reports beside the task's own `results` and `details`."""
    fields = await read_trial(state, was_asked)
    shown = {name: fields.pop(name) for name in SHOWN if name in fields}
    return trial_score(state, shown | results, **fields, **details)
