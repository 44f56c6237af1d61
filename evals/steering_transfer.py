"""Does a detector carry over to other layers, strengths, positions and vectors?"""

from collections.abc import Sequence

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Concepts, Strengths, make_plan
from inspect_steering.evals.transfer.scorer import transfer
from inspect_steering.evals.transfer.trials import UNCHANGED, transfer_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import Site
from inspect_steering.solvers import steer


@task
@in_user_folder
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
    plan = make_plan(
        concepts, strengths, Site.of(layer=layer, scale=scale), default_strengths=(0.1, 0.25, 1, 4)
    )
    return steering_task(
        "transfer",
        plan,
        transfer_trials(plan, layers),
        solver=steer(),
        scorer=transfer(),
        headline=f"detection_rate@{UNCHANGED}@{plan.strongest:g}",
        columns=["setting", "concept", "strength", "grade", "identified"],
        max_tokens=16,
    )
