"""Can the model tell steering from text that pushes the same way, and from neither?"""

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.source.trials import pushing_text, source_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Positions, Strengths, TrialSettings
from inspect_steering.scorers.choices import source
from inspect_steering.solvers import steer


@task
@in_user_folder
def steering_source(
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
    instruction: str | None = None,
) -> Task:
    """Steer the model, prompt it or do neither, and read which it takes it for from the logits of three letters.

    `instruction` is text that pushes as your steering does. A vector file, or a negative strength, needs it.
    The other arguments are those of `steering_detection`.
    """
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings)
    text = pushing_text(plan, instruction)
    return steering_task(
        "source",
        plan,
        source_trials(plan, text, trials),
        solver=steer(),
        scorer=source(),
        headline="source_accuracy",
        columns=["condition", "concept", "strength", "chosen", "correct", "label_mass"],
        max_tokens=1,
        instruction=text,
    )
