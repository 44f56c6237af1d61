"""What a reply carries beside its text, checked against the trial that asked for it."""

from inspect_ai.solver import TaskState

from inspect_steering.errors import SteeringError
from inspect_steering.protocol import Readings
from inspect_steering.replies import readings_of, receipt_of

YES = ("Yes", "yes")
NO = ("No", "no")


def checked_readings(state: TaskState) -> Readings:
    """The reply's readings. Raises unless its receipt agrees with the trial, whatever solver made it."""
    applied, planned = receipt_of(state.output).applied, state.metadata.get("injections")
    if planned is not None and len(applied) != len(planned):
        raise SteeringError(
            f"The trial has {len(planned)} injections and its receipt {len(applied)}, so it cannot be scored. "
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
