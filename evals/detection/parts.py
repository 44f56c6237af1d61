"""What `steering_detection` gives the report and the audit."""

from inspect_steering.evals.detection.measures import log_metrics, measure
from inspect_steering.evals.detection.regraded import measure_regraded, wording_of
from inspect_steering.evals.detection.report import sections
from inspect_steering.evals.detection.tables import HEADLINE
from inspect_steering.evals.detection.verdict import DISCRIMINATION, doubts
from inspect_steering.results.parts import TaskParts, VerdictPart
from inspect_steering.scorers.regrading import regraded

VERDICT = VerdictPart(
    [DISCRIMINATION],
    doubts,
    HEADLINE,
    needed_to_clear=DISCRIMINATION.measure,
    phrases=lambda run: run.derived(wording_of).phrases,
)
PARTS = TaskParts(
    measure,
    sections,
    verdict=VERDICT,
    columns=["named_suggested", "judge", "yes_log_odds"],
    log_metrics=log_metrics,
    regrade=regraded,
    measure_regraded=measure_regraded,
    lacks={1: "the wording check (the `ordinary` control) and the push toward yes in log-odds"},
    audit_arguments=lambda settings: None if "transcripts" in settings.given else dict(settings.given),
)
