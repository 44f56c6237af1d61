"""The scorer of `steering_source`, which reads logits and no text."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.labels import choice_results, option_logprobs
from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.scores import trial_score


@task_scorer()
def source() -> Scorer:
    """`chosen` is steered, prompted or neither, whichever has the likeliest letter."""

    async def score(state: TaskState, target: Target) -> Score:
        return trial_score(state, choice_results(state, option_logprobs(state)), needs_answer=False)

    return score
