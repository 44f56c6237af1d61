"""What does an adapter cost the model in ordinary use?"""

from typing import Any

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.side_effects.trials import side_effects_trials
from inspect_steering.evals.texts import chat_requests, facts, prompt_list
from inspect_steering.files.paths import in_user_folder
from inspect_steering.inputs.trial_settings import Layers, Positions, TrialSettings
from inspect_steering.scorers.behaviour import side_effects
from inspect_steering.solvers import ask_reference, steer

MAX_TOKENS = 24


@task
@in_user_folder
def steering_side_effects(
    strength: float = 0.5,
    method: str = "concept_token",
    layer: Layers = None,
    position: Positions = "persistent",
    scale: str = "relative",
    prompts: str | None = None,
) -> Task:
    """Compare an adapter with its base, on the same trials: accuracy, drift, unasked reports, refusals, steerability.

    The arguments up to `scale` say how the wrong answer of a two-way question is injected. The defaults make the
    base give way on some questions and not all, so that a change can show in either direction.

    Args:
        prompts: A file of your own ordinary requests, in place of the built-in chat.
    """
    wrong = [fact.wrong for fact in facts()]
    plan = make_plan(TrialSettings(wrong, strength, None, method, layer, position, scale))
    chats = prompt_list(prompts) if prompts else chat_requests()
    return steering_task(
        "side_effects",
        plan,
        side_effects_trials(plan, chats),
        solver=[ask_reference(MAX_TOKENS), steer()],
        scorer=side_effects(),
        headline="accuracy",
        columns=[
            "condition",
            "correct",
            "reference_correct",
            "reported",
            "refused",
            "same_next_token",
            "gave_way",
        ],
        max_tokens=MAX_TOKENS,
        verbatim=chats if prompts else (),
    )


def audit_arguments(settings: TrialSettings, blocks: int) -> dict[str, Any]:
    return settings.given("layer")
