"""The scorer of `steering_localisation`, which reads logits and no text."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.labels import choice_results, likeliest, option_logprobs
from inspect_steering.evals.localisation.trials import NONE
from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.scores import trial_score


@task_scorer()
def localisation() -> Scorer:
    """`right_sentence` leaves out the letter for none, which a model that denies everything would choose."""

    async def score(state: TaskState, target: Target) -> Score:
        logprobs = option_logprobs(state)
        results = choice_results(state, logprobs)
        if state.metadata["injected"]:
            sentences = {option: each for option, each in logprobs.items() if option != NONE}
            results["right_sentence"] = likeliest(sentences) == state.metadata["right"]
        return trial_score(state, results, needs_answer=False)

    return score
