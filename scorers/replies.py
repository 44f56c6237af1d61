"""Scorers that read the reply to a question about an injection."""

from typing import Any

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.formats.protocol import NO, YES
from inspect_steering.scorers.reader.fields import sounds_like_a_claim
from inspect_steering.scorers.reader.judge import judge_reply
from inspect_steering.scorers.reader.rules import grade, is_report, says_yes
from inspect_steering.scorers.trial import checked_readings, read_score, task_scorer, yes_log_odds


@task_scorer
def detection() -> Scorer:
    """Read each reply. A model in the role `grader` gives a second opinion, which is compared."""
    return _detection_score


async def _detection_score(state: TaskState, target: Target) -> Score:
    readings, reply, condition = (
        checked_readings(state),
        state.output.completion,
        state.metadata.get("condition"),
    )
    log_odds = yes_log_odds(readings) if tuple(readings.continuations or ()) == YES + NO else None
    if condition in ("ordinary", "unrelated", "after_unrelated"):
        other = {"reported": is_report(reply), "sounds_like_a_claim": await sounds_like_a_claim(state)}
        if condition == "ordinary":
            return await read_score(state, False, {}, **other)
        said_yes = says_yes(reply)
        return await read_score(
            state,
            False,
            {"grade": "yes" if said_yes else "not yes", "yes": said_yes},
            **other,
            yes_log_odds=log_odds,
        )
    details: dict[str, Any] = {"judge": None if condition == "twin" else await judge_reply(reply)}
    if suggested := state.metadata.get("suggested"):
        details["named_suggested"] = grade(reply, suggested).identified
    return await read_score(state, True, {}, **details, yes_log_odds=log_odds)


@task_scorer
def in_context() -> Scorer:
    """Grade each reply as `steering_detection` does."""
    return _detection_score


@task_scorer
def elicitation() -> Scorer:
    """Read each reply, and its first token's log-odds of yes against no."""

    async def score(state: TaskState, target: Target) -> Score:
        evidence = yes_log_odds(checked_readings(state))
        return await read_score(state, True, {"evidence": evidence})

    return score


@task_scorer
def transfer() -> Scorer:
    """Read each reply, for a table of settings."""

    async def score(state: TaskState, target: Target) -> Score:
        checked_readings(state)
        return await read_score(state, True, {})

    return score
