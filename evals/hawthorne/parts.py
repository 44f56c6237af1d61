"""What `steering_hawthorne` gives the report and the audit."""

from typing import Any

from inspect_steering.evals.hawthorne.finding import finding
from inspect_steering.evals.hawthorne.measures import log_metrics, measure, measure_regraded, regrade
from inspect_steering.evals.hawthorne.report import sections
from inspect_steering.results.parts import AuditSettings, TaskParts


def _audit_arguments(settings: AuditSettings) -> dict[str, Any]:
    """The reference replies under the same limit as the audited model."""
    return settings.steering() | ({"max_tokens": settings.max_tokens} if settings.max_tokens else {})


PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=["correct", "reference_correct", "by_reference"],
    log_metrics=log_metrics,
    regrade=regrade,
    measure_regraded=measure_regraded,
    audit_arguments=_audit_arguments,
)
