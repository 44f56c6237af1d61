"""Is there a strength at which steering moves the output, keeps the text coherent, and goes unnoticed?"""

from dataclasses import replace
from itertools import chain
from typing import Any

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.damage.trials import MAX_COHERENCE_LOSS, chat_prompts, chat_trials
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.evals.trials import main_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import GivenInjections
from inspect_steering.inputs.trial_settings import (
    STEERING,
    Concepts,
    Layers,
    Positions,
    Strengths,
    TrialSettings,
)
from inspect_steering.scorers.behaviour import window
from inspect_steering.solvers.steer import chat_or_ask

MULTIPLES = (0.05, 0.1, 0.25, 0.5, 1, 2)
DETECTION_PROMPTS = 100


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
    max_coherence_loss: float = MAX_COHERENCE_LOSS,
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
    settings = TrialSettings(
        concepts, strengths, vectors, method, layer, position, scale, injection, multiples
    )
    plan = make_plan(settings, default_strengths=MULTIPLES)
    asking = replace(plan, concepts=plan.concepts[:DETECTION_PROMPTS])
    questions = prompt_list("heldout")[:DETECTION_PROMPTS]
    return steering_task(
        "window",
        plan,
        chain(chat_trials(plan, chat_prompts(prompts)), main_trials(asking, questions)),
        solver=chat_or_ask(),
        scorer=window(),
        headline=f"discrimination@{plan.strongest:g}",
        columns=["condition", "concept", "strength", "grade", "divergence", "fluency"],
        verbatim=prompt_list(prompts) if prompts else (),
        min_effect=float(min_effect),
        max_coherence_loss=float(max_coherence_loss),
    )


def audit_arguments(settings: TrialSettings, blocks: int) -> dict[str, Any]:
    """The window's own strengths are relative. In another unit, it needs the audit's."""
    if settings.site.scale == "relative":
        settings = replace(settings, strengths=None, multiples=None)
    return settings.given(*STEERING)
