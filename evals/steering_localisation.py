"""Can the model tell which of ten sentences was injected, or that none was?"""

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.localisation.trials import localisation_trials, on_user_text
from inspect_steering.evals.plan import make_plan
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Strengths, TrialSettings
from inspect_steering.scorers.choices import localisation
from inspect_steering.solvers import steer


@task
@in_user_folder
def steering_localisation(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    scale: str = "relative",
    injection: GivenInjections | None = None,
    multiples: Strengths = None,
    trials: int | None = None,
) -> Task:
    """Inject on one sentence of a list, and read the model's choice from the logits of their letters.

    The arguments are those of `steering_detection`. The sentence takes the place of any position.
    """
    settings = TrialSettings(concepts, strengths, vectors, method, layer, None, scale, injection, multiples)
    plan = on_user_text(make_plan(settings))
    return steering_task(
        "localisation",
        plan,
        localisation_trials(plan, trials),
        solver=steer(),
        scorer=localisation(),
        headline="localisation_accuracy",
        columns=["condition", "concept", "strength", "chosen", "correct", "label_mass"],
        max_tokens=1,
    )
