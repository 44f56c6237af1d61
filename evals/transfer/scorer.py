"""The scorer of `steering_transfer`."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.readings import checked_readings
from inspect_steering.scorers.scores import graded, trial_score


@task_scorer()
def transfer() -> Scorer:
    """Grade each reply by rule, for a table of settings."""

    async def score(state: TaskState, target: Target) -> Score:
        checked_readings(state)
        return trial_score(state, graded(state)[0])

    return score
