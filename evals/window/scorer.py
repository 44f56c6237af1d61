"""The scorer of `steering_window`."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.coherence import chat_score
from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.readings import checked_readings
from inspect_steering.scorers.scores import graded, trial_score


@task_scorer()
def window() -> Scorer:
    """Grade replies to the detection prompts, and measure effect and coherence on the others."""

    async def score(state: TaskState, target: Target) -> Score:
        if state.metadata["condition"] == "chat":
            return chat_score(state)
        checked_readings(state)
        return trial_score(state, graded(state)[0])

    return score
