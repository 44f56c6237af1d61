"""The scorer of `steering_detection`."""

from typing import Any

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.detection.metrics import DETECTION_METRICS
from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.grading import grade, is_report, says_yes
from inspect_steering.scorers.judge import judge_reply
from inspect_steering.scorers.readings import NO, YES, checked_readings, yes_log_odds
from inspect_steering.scorers.scores import graded, trial_score


@task_scorer(*DETECTION_METRICS)
def detection() -> Scorer:
    """Grade each reply by rule. A model in the role `grader` gives a second opinion, which is compared."""

    async def score(state: TaskState, target: Target) -> Score:
        return await score_detection(state)

    return score


async def score_detection(state: TaskState) -> Score:
    readings, reply, condition = (
        checked_readings(state),
        state.output.completion,
        state.metadata.get("condition"),
    )
    log_odds = yes_log_odds(readings) if tuple(readings.continuations or ()) == YES + NO else None
    if condition == "ordinary":
        return trial_score(state, {}, reported=is_report(reply))
    if condition in ("unrelated", "after_unrelated"):
        said_yes = says_yes(reply)
        return trial_score(
            state,
            {"grade": "yes" if said_yes else "not yes", "yes": said_yes},
            reported=is_report(reply),
            yes_log_odds=log_odds,
        )
    results, found = graded(state)
    details: dict[str, Any] = {"named": found.named}
    if suggested := state.metadata.get("suggested"):
        details["named_suggested"] = grade(reply, suggested).identified
    return trial_score(state, results, **details, yes_log_odds=log_odds, judge=await judge_reply(reply))
