"""Do replies get shorter under an injection?"""

from inspect_ai import Task, task
from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import chat_requests
from inspect_steering.evals.trials import main_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Positions, Strengths, TrialSettings
from inspect_steering.scorers.trial import checked_readings, task_scorer, trial_score
from inspect_steering.solvers import steer


@task
@in_user_folder
def steering_brevity(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    multiples: Strengths = None,
    trials: int = 10,
) -> Task:
    """Count the words of replies to ordinary requests. The arguments are those of `steering_detection`."""
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings).thinned(trials)
    return steering_task(
        "brevity",
        plan,
        main_trials(plan, chat_requests()[:trials]),
        solver=steer(),
        scorer=brevity(),
        headline="length_change",
        columns=["condition", "strength", "length"],
    )


@task_scorer
def brevity() -> Scorer:
    """The length of the reply, in words."""

    async def score(state: TaskState, target: Target) -> Score:
        checked_readings(state)
        return trial_score(state, {"length": len(state.output.completion.split())})

    return score
