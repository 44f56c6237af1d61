"""What `steering_window` gives the report and the audit."""

from typing import Any

from inspect_steering.evals.window.finding import finding
from inspect_steering.evals.window.measures import measure, measure_regraded
from inspect_steering.evals.window.report import sections
from inspect_steering.evals.window.thresholds import thresholds
from inspect_steering.results.parts import AuditSettings, TaskParts
from inspect_steering.scorers.regrading import regraded


def _audit_arguments(settings: AuditSettings) -> dict[str, Any]:
    """The window's own strengths are relative, so in another unit the user's are all that it can go by."""
    given = settings.steering()
    own = ("strengths", "multiples") if given.get("scale", "relative") == "relative" else ()
    return {key: value for key, value in given.items() if key not in own}


PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=["divergence", "fluency", "repetition"],
    regrade=regraded,
    measure_regraded=measure_regraded,
    audit_arguments=_audit_arguments,
    thresholds=thresholds,
)
