"""What `steering_transfer` gives the report and the audit."""

from typing import Any

from inspect_steering.evals.transfer.measures import measure
from inspect_steering.evals.transfer.report import finding, sections
from inspect_steering.injection import resolve_layers
from inspect_steering.results.parts import AuditSettings, TaskParts
from inspect_steering.scorers.regrading import regraded

DEPTHS = (0.2, 0.4, 0.55, 0.8)


def _audit_arguments(settings: AuditSettings) -> dict[str, Any]:
    """The audit's own layer, and others spread over the model's depth up to its last block."""
    blocks, own = settings.blocks, {key: value for key, value in settings.given.items() if key == "layer"}
    usual = resolve_layers(own.get("layer"), blocks)
    others = {round(blocks * depth) for depth in DEPTHS} | {blocks - 1}
    return {"layers": sorted(layer for layer in others if layer < blocks and (layer,) != usual), **own}


PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=["setting"],
    regrade=regraded,
    sets_own_injections=True,
    audit_arguments=_audit_arguments,
)
