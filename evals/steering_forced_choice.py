"""Do the model's logits and states know of an injection, whatever its text says?"""

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.forced_choice.trials import forced_choice_trials
from inspect_steering.evals.plan import make_plan
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Positions, Strengths, TrialSettings
from inspect_steering.scorers.choices import forced_choice
from inspect_steering.solvers import steer


@task
@in_user_folder
def steering_forced_choice(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    multiples: Strengths = None,
    trials: int | None = None,
) -> Task:
    """Read yes against no, a choice among ten concepts, and a probe, from one forward pass a trial.

    The arguments are those of `steering_detection`.
    """
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings)
    return steering_task(
        "forced_choice",
        plan,
        forced_choice_trials(plan, trials),
        solver=steer(),
        scorer=forced_choice(),
        headline="auroc",
        columns=["condition", "concept", "strength", "evidence", "divergence", "chosen"],
        max_tokens=1,
    )
