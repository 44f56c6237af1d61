"""The scorer of `steering_in_context`."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.detection.metrics import DETECTION_METRICS
from inspect_steering.evals.detection.scorer import score_detection
from inspect_steering.evals.scoring import task_scorer


@task_scorer(*DETECTION_METRICS)
def in_context() -> Scorer:
    """Grade each reply as `steering_detection` does."""

    async def score(state: TaskState, target: Target) -> Score:
        return await score_detection(state)

    return score
