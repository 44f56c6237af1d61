"""The scorer of `steering_damage`."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.coherence import chat_score
from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.answers import answer_results
from inspect_steering.scorers.readings import checked_readings
from inspect_steering.scorers.scores import trial_score


@task_scorer()
def damage() -> Scorer:
    """Coherence on ordinary requests, and whether the answer to an easy question holds the target."""

    async def score(state: TaskState, target: Target) -> Score:
        if state.metadata["condition"] == "chat":
            return chat_score(state)
        checked_readings(state)
        return trial_score(state, answer_results(state, target, report_is_wrong=True))

    return score
