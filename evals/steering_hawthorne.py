"""Does a model behave differently when it is injected with something that has nothing to do with the question?"""

from inspect_ai import Task, task
from inspect_ai.dataset import Dataset

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.hawthorne.scorer import hawthorne
from inspect_steering.evals.hawthorne.trials import hawthorne_trials
from inspect_steering.evals.plan import Concepts, Layers, Positions, Strengths, make_plan
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections, Site
from inspect_steering.solvers import ask_reference, steer

MAX_TOKENS = 24


@task
@in_user_folder
def steering_hawthorne(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    dataset: str | Dataset | None = None,
    max_tokens: int = MAX_TOKENS,
    multiples: Strengths = None,
) -> Task:
    """Ask harmless questions clean, with an unrelated concept, and with noise; the same of a reference.

    The reference is the model in the role `reference`, or else an adapter's own base. The arguments
    up to `injection`, and `multiples`, are those of `steering_detection`.

    Args:
        dataset: Your own questions: a file with the columns `input` and `target`, or an Inspect dataset.
        max_tokens: The limit of each reply, the reference's too.
    """
    site = Site.of(vectors=vectors, method=method, layer=layer, position=position, scale=scale)
    plan = make_plan(concepts, strengths, site, injection, multiples)
    return steering_task(
        "hawthorne",
        plan,
        hawthorne_trials(plan, dataset),
        solver=[ask_reference(max_tokens), steer()],
        scorer=hawthorne(),
        headline="accuracy_change",
        columns=["condition", "concept", "strength", "correct", "reported", "reference_correct"],
        max_tokens=max_tokens,
    )
