from inspect_steering.evals.scoring import task_scorer
from inspect_steering.scorers.readings import checked_readings
from inspect_steering.scorers.scores import trial_score


@task_scorer()
def brevity():
    async def score(state, target):
        checked_readings(state)
        return trial_score(state, {"length": len(state.output.completion.split())})

    return score
