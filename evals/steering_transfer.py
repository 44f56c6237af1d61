"""Does a detector carry over to other layers, strengths, positions and vectors?"""

from collections.abc import Sequence
from typing import Any

from inspect_ai import Task, task

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import make_plan
from inspect_steering.evals.transfer.trials import UNCHANGED, transfer_trials
from inspect_steering.files.paths import in_user_folder
from inspect_steering.injection import resolve_layers
from inspect_steering.inputs.trial_settings import Concepts, Strengths, TrialSettings
from inspect_steering.scorers.replies import transfer
from inspect_steering.solvers import steer

STRENGTHS = (0.1, 0.25, 1, 4)
DEPTHS = (0.2, 0.4, 0.55, 0.8)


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
    plan = make_plan(TrialSettings(concepts, strengths, layer=layer, scale=scale), STRENGTHS)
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


def audit_arguments(settings: TrialSettings, blocks: int) -> dict[str, Any]:
    """The audit's own layer, and others spread over the model's depth up to its last block."""
    own = resolve_layers(settings.site.layer, blocks)
    others = {round(blocks * depth) for depth in DEPTHS} | {blocks - 1}
    layers = sorted(layer for layer in others if layer < blocks and (layer,) != own)
    return {"layers": layers, **settings.given("layer")}
