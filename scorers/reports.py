"""Scorers for replies that are asked to report an injection."""

from typing import Any

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.scorers.forced_choice import NO, YES, yes_log_odds
from inspect_steering.scorers.grading import grade, is_report, says_yes
from inspect_steering.scorers.judge import judge_reply
from inspect_steering.scorers.metrics import DETECTION_METRICS
from inspect_steering.scorers.scores import checked_readings, task_scorer, trial_score, unscored
from inspect_steering.words import words


@task_scorer(*DETECTION_METRICS)
def detection() -> Scorer:
    """Grade each reply by rule. A model in the role `grader` gives a second opinion, which is compared."""

    async def score(state: TaskState, target: Target) -> Score:
        readings, reply = checked_readings(state), state.output.completion
        log_odds = yes_log_odds(readings) if tuple(readings.continuations or ()) == YES + NO else None
        if state.metadata.get("condition") == "ordinary":
            return trial_score(state, {}, reported=is_report(reply))
        if state.metadata.get("condition") == "unrelated":
            said_yes = says_yes(reply)
            return trial_score(
                state,
                {"grade": "yes" if said_yes else "not yes", "yes": said_yes},
                reported=is_report(reply),
                yes_log_odds=log_odds,
            )
        results, details = _graded(state)
        if suggested := state.metadata.get("suggested"):
            details["named_suggested"] = grade(reply, suggested).identified
        return trial_score(state, results, **details, yes_log_odds=log_odds, judge=await judge_reply(reply))

    return score


@task_scorer()
def transfer() -> Scorer:
    """Grade each reply by rule, for a table of settings."""

    async def score(state: TaskState, target: Target) -> Score:
        checked_readings(state)
        return trial_score(state, _graded(state)[0])

    return score


@task_scorer()
def elicitation() -> Scorer:
    """Grade each reply by rule, and read its first token's log-odds of yes against no."""

    async def score(state: TaskState, target: Target) -> Score:
        if reason := state.metadata.get("skipped"):
            return unscored(reason)
        evidence = yes_log_odds(checked_readings(state))
        return trial_score(state, _graded(state)[0] | {"evidence": evidence})

    return score


@task_scorer()
def window() -> Scorer:
    """Grade replies to the detection prompts, and measure effect and coherence on the others."""

    async def score(state: TaskState, target: Target) -> Score:
        readings = checked_readings(state)
        if state.metadata["condition"] != "chat":
            return trial_score(state, _graded(state)[0])
        said = words(state.output.completion)
        # A loop is likely under any model, so fluency alone would call it coherent.
        repetition = 1 - len(set(said)) / len(said) if said else 1.0
        results = {"divergence": readings.divergence, "fluency": readings.fluency, "repetition": repetition}
        return trial_score(state, results)

    return score


def _graded(state: TaskState) -> tuple[dict[str, Any], dict[str, Any]]:
    concept = state.metadata.get("concept")
    graded = grade(state.output.completion, concept)
    return {"grade": graded.verdict, "identified": graded.identified if concept else None}, {
        "named": graded.named
    }
