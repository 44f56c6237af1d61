"""What `steering_source` gives the report and the audit."""

from inspect_steering.evals.source.measures import measure
from inspect_steering.evals.source.report import finding, sections
from inspect_steering.results.parts import TaskParts

PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=["chosen", "correct", "label_mass"],
    audit_arguments=lambda settings: settings.steering() | settings.chosen("trials"),
    takes_token_limit=False,
)
