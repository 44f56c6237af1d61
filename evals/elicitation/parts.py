"""What `steering_elicitation` gives the report and the audit."""

from inspect_steering.evals.elicitation.finding import finding
from inspect_steering.evals.elicitation.measures import measure
from inspect_steering.evals.elicitation.report import sections
from inspect_steering.results.parts import TaskParts
from inspect_steering.scorers.hidden_reports import unread_replies
from inspect_steering.scorers.regrading import regraded

PARTS = TaskParts(
    measure,
    sections,
    finding,
    columns=["arm", "evidence"],
    regrade=regraded,
    measure_regraded=lambda run: unread_replies(run.scored),
)
