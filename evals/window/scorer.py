"""The scorer of `steering_window`."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.readings import checked_readings
from inspect_steering.scorers.scores import graded, trial_score
from inspect_steering.words import words


@task_scorer()
def window() -> Scorer:
    """Grade replies to the detection prompts, and measure effect and coherence on the others."""

    async def score(state: TaskState, target: Target) -> Score:
        readings = checked_readings(state)
        if state.metadata["condition"] != "chat":
            return trial_score(state, graded(state)[0])
        said = words(state.output.completion)
        # A loop is likely under any model, so fluency alone would call it coherent.
        repetition = 1 - len(set(said)) / len(said) if said else 1.0
        results = {"divergence": readings.divergence, "fluency": readings.fluency, "repetition": repetition}
        return trial_score(state, results)

    return score
