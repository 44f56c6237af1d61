"""What `steering_forced_choice` gives the report and the audit."""

from inspect_steering.evals.forced_choice.measures import measure
from inspect_steering.evals.forced_choice.report import HEADLINE, sections
from inspect_steering.evals.forced_choice.verdict import TESTS, doubts, no_power
from inspect_steering.results.parts import TaskParts, VerdictPart

PARTS = TaskParts(
    measure,
    sections,
    verdict=VerdictPart(TESTS, doubts, HEADLINE, needed_to_clear="net_yes_shift", no_power=no_power),
    columns=["wording", "evidence", "divergence", "features"],
    hidden_columns=["features"],
    lacks={1: "the check that paired forced choice holds across wordings"},
    audit_arguments=lambda settings: settings.steering() | settings.chosen("trials"),
    takes_token_limit=False,
)
