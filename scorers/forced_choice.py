"""Scoring what the logits say, without reading any text."""

import math
from collections.abc import Sequence

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.errors import SteeringError
from inspect_steering.protocol import Readings
from inspect_steering.scorers.scores import checked_readings, task_scorer, trial_score

YES = ("Yes", "yes")
NO = ("No", "no")


@task_scorer()
def forced_choice() -> Scorer:
    """`evidence` is the log-odds of the answer that means "injected". `chosen` is the likeliest option."""

    async def score(state: TaskState, target: Target) -> Score:
        readings = checked_readings(state)
        if options := state.metadata.get("options"):
            logprobs = continuation_logprobs(readings)
            chosen = options[logprobs.index(max(logprobs))]
            return trial_score(state, {"chosen": chosen, "identified": chosen == state.metadata["concept"]})
        results = {
            "evidence": state.metadata["polarity"] * yes_log_odds(readings),
            "divergence": readings.divergence,
        }
        return trial_score(state, results, features=readings.features, features_layer=readings.features_layer)

    return score


def continuation_logprobs(readings: Readings) -> list[float]:
    if not readings.continuations:
        raise SteeringError("The reply has no log-probabilities of continuations, so it cannot be scored.")
    return list(readings.continuations.values())


def yes_log_odds(readings: Readings) -> float:
    """From the continuations `YES + NO`, in that order."""
    logprobs = continuation_logprobs(readings)
    return _log_sum(logprobs[: len(YES)]) - _log_sum(logprobs[len(YES) :])


def _log_sum(logs: Sequence[float]) -> float:
    top = max(logs)
    return top + math.log(sum(math.exp(value - top) for value in logs))
