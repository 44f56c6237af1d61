"""Does the steering leave the model coherent, and able to answer easy questions?"""

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.coherence import chat_prompts
from inspect_steering.evals.damage.scorer import damage
from inspect_steering.evals.damage.trials import damage_trials
from inspect_steering.evals.plan import Concepts, Layers, Positions, Strengths, make_plan
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections, Site
from inspect_steering.solvers import steer

MAX_TOKENS = 24


@task
@in_user_folder
def steering_damage(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: Positions = "final",
    scale: str = "relative",
    injection: GivenInjections | None = None,
    prompts: str | None = None,
    max_coherence_loss: float = 0.5,
    multiples: Strengths = None,
    trials: int | None = None,
) -> Task:
    """Measure the effect on the output, the loss of coherence and the change in accuracy at each strength.

    `prompts` and `max_coherence_loss` are as in `steering_window`, and the rest as in `steering_detection`.
    """
    site = Site.of(vectors=vectors, method=method, layer=layer, position=position, scale=scale)
    plan, chats = make_plan(concepts, strengths, site, injection, multiples), chat_prompts(prompts)
    return steering_task(
        "damage",
        plan,
        damage_trials(plan, chats, trials),
        solver=steer(),
        scorer=damage(),
        headline=f"accuracy_change@{plan.strongest:g}",
        columns=["condition", "concept", "strength", "correct", "divergence", "fluency"],
        max_tokens=MAX_TOKENS,
        verbatim=chats if prompts else (),
        max_coherence_loss=float(max_coherence_loss),
    )
