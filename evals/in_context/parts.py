"""What `steering_in_context` gives the report and the audit."""

from dataclasses import replace

from inspect_steering.evals.detection import parts as detection
from inspect_steering.evals.in_context.measures import measure, measure_regraded
from inspect_steering.evals.in_context.report import HEADLINE, sections
from inspect_steering.evals.in_context.verdict import TESTS, doubts

PARTS = replace(
    detection.PARTS,
    measure=measure,
    sections=sections,
    verdict=replace(
        detection.VERDICT,
        tests=TESTS,
        doubts=doubts,
        headline=[*detection.VERDICT.headline, *HEADLINE],
        place="in your conversations",
    ),
    measure_regraded=measure_regraded,
    lacks={},
    audit_arguments=lambda settings: dict(settings.given) if "transcripts" in settings.given else None,
)
