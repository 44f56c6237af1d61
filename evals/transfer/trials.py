"""The trials of `steering_transfer`: the detection prompts, with one setting changed at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai.dataset import Sample

from inspect_steering.evals.plan import Plan, in_turn
from inspect_steering.evals.texts import prompt_list
from inspect_steering.evals.trials import trial

TRIALS_PER_CELL = 24
UNCHANGED = "default"
OTHER_SITES: list[dict[str, Any]] = [
    {"position": "prompt"},
    {"position": "persistent"},
    {"position": -4},
    {"method": "concept_token"},
]


def transfer_trials(plan: Plan, layers: int | Sequence[int]) -> Iterator[Sample]:
    other_layers = layers if isinstance(layers, list | tuple) else [layers]
    changes = [{}, *({"layer": layer} for layer in other_layers), *OTHER_SITES]
    pairs = in_turn(plan.concepts[:TRIALS_PER_CELL], prompt_list("heldout")[:TRIALS_PER_CELL])
    yield from (trial(prompt, "clean", setting="clean") for _, prompt in pairs)
    for change in changes:
        setting = " ".join(f"{key} {value}" for key, value in change.items()) or UNCHANGED
        for concept, prompt in pairs:
            for strength in plan.strengths:
                injections = plan.injections(concept, strength, **change)
                yield trial(prompt, "injected", injections, concept=concept, setting=setting)
