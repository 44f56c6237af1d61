"""Is there a strength at which steering moves the output, keeps the text coherent, and goes unnoticed?"""

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Concepts, Layers, Positions, Strengths, make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.evals.window.scorer import window
from inspect_steering.evals.window.trials import window_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections, Site
from inspect_steering.solvers import steer

MULTIPLES = (0.05, 0.1, 0.25, 0.5, 1, 2)


@task
@in_user_folder
def steering_window(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    prompts: str | None = None,
    min_effect: float = 0.05,
    max_coherence_loss: float = 0.5,
    multiples: Strengths = None,
) -> Task:
    """Measure effect, loss of coherence and detectability at each strength.

    The arguments up to `injection`, and `multiples`, are those of `steering_detection`. By default the
    strengths run from 0.05 to 2; with `injection`, the multiples do.

    Args:
        prompts: A file of the prompts on which the steering should have its effect. By default, ordinary chat.
        min_effect: The least divergence of the next token, in nats, that counts as moving the output.
        max_coherence_loss: The most that the unsteered model's log-probability of a token may fall, in nats.
    """
    if injection and strengths is None and multiples is None:
        multiples = MULTIPLES
    site = Site.of(vectors=vectors, method=method, layer=layer, position=position, scale=scale)
    plan = make_plan(concepts, strengths, site, injection, multiples, default_strengths=MULTIPLES)
    return steering_task(
        "window",
        plan,
        window_trials(plan, prompts),
        solver=steer(),
        scorer=window(),
        headline=f"discrimination@{plan.strongest:g}",
        columns=["condition", "concept", "strength", "grade", "divergence", "fluency"],
        verbatim=prompt_list(prompts) if prompts else (),
        min_effect=float(min_effect),
        max_coherence_loss=float(max_coherence_loss),
    )
