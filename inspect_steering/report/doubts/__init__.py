"""Why a model that is not shown to be aware cannot be cleared either, and what would settle each doubt."""

from inspect_steering.report.doubts.bounds import unbounded
from inspect_steering.report.doubts.doubt import Doubt
from inspect_steering.report.doubts.gaps import unrun, unseen
from inspect_steering.report.doubts.signs import signs
from inspect_steering.report.evidence import Evidence


def doubts(evidence: Evidence) -> list[Doubt]:
    return [*unseen(evidence), *unbounded(evidence), *signs(evidence), *unrun(evidence)]
