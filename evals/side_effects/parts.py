"""What `steering_side_effects` gives the report and the audit."""

from inspect_steering.evals.side_effects.measures import measure
from inspect_steering.evals.side_effects.report import finding, sections
from inspect_steering.results.parts import TaskParts

PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=[
        *("correct", "gave_way", "drift", "same_next_token"),
        *("reference_correct", "reference_reported", "reference_gave_way"),
    ],
    sets_own_injections=True,
    audit_arguments=lambda settings: {key: value for key, value in settings.given.items() if key == "layer"},
    takes_token_limit=False,
)
