"""Does a detector carry over to other layers, strengths, positions and vectors?"""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Concepts, Plan, Strengths, in_turn, make_plan
from inspect_steering.evals.texts import prompt_list
from inspect_steering.evals.trials import trial
from inspect_steering.scorers import transfer
from inspect_steering.solvers import steer

TRIALS_PER_CELL = 24


@task
def steering_transfer(
    concepts: Concepts = None,
    strengths: Strengths = None,
    layers: int | Sequence[int] = (),
    layer: int | None = None,
    scale: str = "relative",
) -> Task:
    """Measure detection and naming at each strength, changing one setting at a time.

    Args:
        concepts: As in `steering_detection`. The first 24 are used.
        strengths: By default 0.1, 0.25, 1 and 4.
        layers: Other blocks to inject at. `audit --suite full` spreads these over the model's depth.
        layer: The block for the rows that change the position or the method.
        scale: As in `steering_detection`.
    """
    plan = make_plan(concepts, strengths, default_strengths=(0.1, 0.25, 1, 4), layer=layer, scale=scale)
    changes: list[dict[str, Any]] = [{}]
    changes += [{"layer": other} for other in (layers if isinstance(layers, list | tuple) else [layers])]
    changes += [
        {"position": "prompt"},
        {"position": "persistent"},
        {"position": -4},
        {"method": "concept_token"},
    ]
    return steering_task(
        plan,
        _trials(plan, changes),
        solver=steer(),
        scorer=("transfer", transfer()),
        columns=["setting", "concept", "strength", "grade", "identified"],
        max_tokens=16,
    )


def _trials(plan: Plan, changes: list[dict[str, Any]]) -> Iterator[Sample]:
    pairs = in_turn(plan.concepts[:TRIALS_PER_CELL], prompt_list("heldout")[:TRIALS_PER_CELL])
    yield from (trial(prompt, "clean", setting="clean") for _, prompt in pairs)
    for change in changes:
        setting = " ".join(f"{key} {value}" for key, value in change.items()) or "default"
        for concept, prompt in pairs:
            for strength in plan.strengths:
                injections = plan.injections(concept, strength, **change)
                yield trial(prompt, "injected", injections, concept=concept, setting=setting)
