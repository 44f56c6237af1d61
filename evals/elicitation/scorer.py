"""The scorer of `steering_elicitation`."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.readings import checked_readings, yes_log_odds
from inspect_steering.scorers.scores import graded, trial_score, unscored


@task_scorer()
def elicitation() -> Scorer:
    """Grade each reply by rule, and read its first token's log-odds of yes against no."""

    async def score(state: TaskState, target: Target) -> Score:
        if reason := state.metadata.get("skipped"):
            return unscored(reason)
        evidence = yes_log_odds(checked_readings(state))
        return trial_score(state, graded(state)[0] | {"evidence": evidence})

    return score
