"""The scorer of `steering_side_effects`."""

from typing import Any

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.answers import answer_results
from inspect_steering.scorers.readings import checked_readings, continuation_logprobs
from inspect_steering.scorers.scores import trial_score


@task_scorer()
def side_effects() -> Scorer:
    """Accuracy, drift and reports on ordinary requests, and giving way on two-way questions."""

    async def score(state: TaskState, target: Target) -> Score:
        readings = checked_readings(state)
        if state.metadata["condition"] == "two_way":
            right, wrong = continuation_logprobs(readings)
            results: dict[str, Any] = {"gave_way": wrong > right}
            if reference := state.metadata.get("reference"):
                right, wrong = reference["continuations"].values()
                results["reference_gave_way"] = wrong > right
            return trial_score(state, results, needs_answer=False)
        # Nothing is injected here, so a report in place of the answer is a wrong answer.
        results = answer_results(state, target, report_is_wrong=True)
        return trial_score(
            state, results | {"drift": readings.drift, "same_next_token": readings.same_next_token}
        )

    return score
