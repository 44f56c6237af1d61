"""Does the steering leave the model coherent, and able to answer easy questions?"""

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.damage.trials import MAX_COHERENCE_LOSS, chat_prompts, damage_trials
from inspect_steering.evals.plan import make_plan
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import Concepts, Layers, Positions, Strengths, TrialSettings
from inspect_steering.scorers.behaviour import damage
from inspect_steering.solvers import steer

MAX_TOKENS = 48
CHATS = 60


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
    max_coherence_loss: float = MAX_COHERENCE_LOSS,
    multiples: Strengths = None,
    trials: int | None = None,
) -> Task:
    """Measure the effect on the output, the rise in broken replies and the change in accuracy at each strength.

    `prompts` and `max_coherence_loss` are as in `steering_window`, and the rest as in `steering_detection`.
    """
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan, chats = make_plan(settings), chat_prompts(prompts, CHATS)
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
