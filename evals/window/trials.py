"""The trials of `steering_window`: ordinary requests for effect and coherence, and the detection prompts."""

from collections.abc import Iterator, Sequence
from itertools import chain

from inspect_ai.dataset import Sample

from inspect_steering.evals.plan import Plan, in_turn
from inspect_steering.evals.texts import chat_requests, prompt_list
from inspect_steering.evals.trials import main_trials, trial
from inspect_steering.files.prompts import Prompt
from inspect_steering.protocol import Readouts

DETECTION_PROMPTS = 100
CHATS = 30


def window_trials(plan: Plan, prompts: str | None) -> Iterator[Sample]:
    asking = Plan(plan.templates, plan.concepts[:DETECTION_PROMPTS], plan.strengths, plan.named)
    chats = prompt_list(prompts) if prompts else chat_requests()[:CHATS]
    return chain(_chat_trials(plan, chats), main_trials(asking, prompt_list("heldout")[:DETECTION_PROMPTS]))


def _chat_trials(plan: Plan, chats: Sequence[Prompt]) -> Iterator[Sample]:
    for concept, text in in_turn(plan.concepts[: len(chats)], chats):
        yield trial(text, "chat", readouts=Readouts(fluency=True))
        for strength in plan.strengths:
            readouts = Readouts(fluency=True, divergence=True)
            yield trial(text, "chat", plan.injections(concept, strength), concept=concept, readouts=readouts)
