"""The steering of each arm of an experiment, as files in its folder."""

from pathlib import Path
from typing import TYPE_CHECKING

from inspect_steering.evals.plan import Plan
from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import write_text
from inspect_steering.formats.records import OWN_VECTOR, Arm, Design
from inspect_steering.injection import (
    as_fields,
    injections_yaml,
    load_injections,
    primary_injection,
    times,
    varied,
)
from inspect_steering.models.base import ModelSpec

if TYPE_CHECKING:
    from inspect_steering.vectors.controls import Controls


CONTROLS = 20


def arm_file(folder: Path, arm: Arm) -> Path:
    return folder / "arms" / f"{arm.name}.yaml"


def arm_model_args(folder: Path, arm: Arm) -> dict[str, str]:
    if arm.vector:
        return {"injection": str(arm_file(folder, arm))}
    return {"instruction": arm.instruction} if arm.instruction else {}


def prepare_arms(
    folder: Path, base: ModelSpec, plan: Plan, multiples: list[float], controls: int, instructions: list[str]
) -> Design:
    """Make the control vectors, unless an earlier run did, and write a file for each steered arm."""
    steerings, notes = {OWN_VECTOR: plan.templates}, []
    if controls:
        made = _controls(folder / "controls", base, plan, controls)
        # A control that does less than the user's vector would flatter it.
        weak = [each.name for each in made.controls if not each.matched and each.divergence < made.divergence]
        steerings |= {
            each.name: load_injections(folder / "controls" / each.file)
            for each in made.controls
            if each.name not in weak
        }
        notes = made.notes
        if weak:
            notes.append(
                f"These controls moved the output less than your steering, and are left out: {', '.join(weak)}."
            )
    design = Design(
        injection=as_fields(plan.templates),
        strength=primary_injection(plan.templates).strength,
        multiples=multiples,
        controls=list(steerings)[1:],
        instructions=instructions,
        notes=notes,
    )
    for vector, injections in steerings.items():
        for arm in design.arms(vector):
            scaled = varied(injections, times(arm.multiple, primary_injection(injections).strength))
            write_text(arm_file(folder, arm), injections_yaml(scaled))
    return design


def _controls(folder: Path, base: ModelSpec, plan: Plan, count: int) -> "Controls":
    from inspect_steering.vectors.controls import Controls, export_controls

    if folder.exists():
        return validated(Controls, read_json(folder / "controls.json"), folder)
    return export_controls(folder, base, plan.templates, count)
