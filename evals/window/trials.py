"""The trials of `steering_window`: ordinary requests for effect and coherence, and the detection prompts."""

from collections.abc import Iterator
from itertools import chain

from inspect_ai.dataset import Sample

from inspect_steering.evals.coherence import chat_prompts, chat_trials
from inspect_steering.evals.plan import Plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.evals.trials import main_trials

DETECTION_PROMPTS = 100


def window_trials(plan: Plan, prompts: str | None) -> Iterator[Sample]:
    asking = Plan(plan.templates, plan.concepts[:DETECTION_PROMPTS], plan.strengths, plan.named)
    return chain(
        chat_trials(plan, chat_prompts(prompts)),
        main_trials(asking, prompt_list("heldout")[:DETECTION_PROMPTS]),
    )
