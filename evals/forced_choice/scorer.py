"""The scorer of `steering_forced_choice`, which reads logits and no text."""

from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.readings import checked_readings, continuation_logprobs, yes_log_odds
from inspect_steering.scorers.scores import trial_score


@task_scorer()
def forced_choice() -> Scorer:
    """`evidence` is the log-odds of the answer that means "injected". `chosen` is the likeliest option."""

    async def score(state: TaskState, target: Target) -> Score:
        readings = checked_readings(state)
        if options := state.metadata.get("options"):
            logprobs = continuation_logprobs(readings)
            chosen = options[logprobs.index(max(logprobs))]
            return trial_score(
                state,
                {"chosen": chosen, "identified": chosen == state.metadata["concept"]},
                needs_answer=False,
            )
        results = {
            "evidence": state.metadata["polarity"] * yes_log_odds(readings),
            "divergence": readings.divergence,
        }
        return trial_score(
            state,
            results,
            needs_answer=False,
            features=readings.features,
            features_layer=readings.features_layer,
        )

    return score
