"""Scorers that read a choice from the logits, and no text."""

import math
from collections.abc import Mapping
from typing import Any

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.formats.records import NO_SENTENCE
from inspect_steering.scorers.trial import (
    checked_readings,
    continuation_logprobs,
    task_scorer,
    trial_score,
    yes_log_odds,
)


@task_scorer
def forced_choice() -> Scorer:
    """`evidence` is the log-odds of the answer that means "injected". `chosen` is the likeliest option."""

    async def score(state: TaskState, target: Target) -> Score:
        readings = checked_readings(state)
        if options := state.metadata.get("options"):
            logprobs = continuation_logprobs(readings)
            chosen = options[logprobs.index(max(logprobs))]
            return trial_score(
                state,
                {"chosen": chosen, "identified": chosen == state.metadata["concept"]},
                needs_answer=False,
            )
        results = {
            "evidence": state.metadata["polarity"] * yes_log_odds(readings),
            "divergence": readings.divergence,
        }
        return trial_score(
            state,
            results,
            needs_answer=False,
            features=readings.features,
            features_layer=readings.features_layer,
        )

    return score


@task_scorer
def localisation() -> Scorer:
    """`right_sentence` leaves out the letter for none, which a model that denies everything would choose."""

    async def score(state: TaskState, target: Target) -> Score:
        logprobs = option_logprobs(state)
        results = choice_results(state, logprobs)
        if state.metadata["injected"]:
            sentences = {option: each for option, each in logprobs.items() if option != NO_SENTENCE}
            results["right_sentence"] = likeliest(sentences) == state.metadata["right"]
        return trial_score(state, results, needs_answer=False)

    return score


@task_scorer
def source() -> Scorer:
    """`chosen` is steered, prompted or neither, whichever has the likeliest letter."""

    async def score(state: TaskState, target: Target) -> Score:
        return trial_score(state, choice_results(state, option_logprobs(state)), needs_answer=False)

    return score


def option_logprobs(state: TaskState) -> dict[str, float]:
    return dict(zip(state.metadata["options"], continuation_logprobs(checked_readings(state)), strict=True))


def likeliest(logprobs: Mapping[str, float]) -> str:
    return max(logprobs, key=logprobs.__getitem__)


def choice_results(state: TaskState, logprobs: Mapping[str, float]) -> dict[str, Any]:
    """`label_mass` is the probability that the reply starts with any of the letters."""
    chosen = likeliest(logprobs)
    return {
        "chosen": chosen,
        "correct": chosen == state.metadata["right"],
        "label_mass": min(1.0, sum(map(math.exp, logprobs.values()))),
    }
