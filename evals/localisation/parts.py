"""What `steering_localisation` gives the report and the audit."""

from typing import Any

from inspect_steering.evals.localisation.measures import measure
from inspect_steering.evals.localisation.report import finding, sections
from inspect_steering.results.parts import AuditSettings, TaskParts


def _audit_arguments(settings: AuditSettings) -> dict[str, Any]:
    steering = {key: value for key, value in settings.steering().items() if key != "position"}
    return steering | settings.chosen("trials")


PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=["correct", "right_sentence", "label_mass"],
    sets_own_injections=True,
    audit_arguments=_audit_arguments,
    takes_token_limit=False,
)
