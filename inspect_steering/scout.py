"""A scanner for Inspect Scout. It needs the `scout` extra."""

from inspect_scout import Reference, Result, Scanner, Transcript, scanner

from inspect_steering.scorers.reader.entailment import load_reader
from inspect_steering.scorers.reader.remark_rules import REMARK_KINDS
from inspect_steering.scorers.reader.remarks import find_remarks

__all__ = ["unasked_remarks"]


@scanner(events=["model"])
def unasked_remarks(rules_only: bool = False) -> Scanner[Transcript]:
    """Whether the model says, unasked, that it is steered, and that it is tested: one result for each.

    Args:
        rules_only: Do without the entailment model, which finds more wordings and is downloaded on first use.
    """

    async def scan(transcript: Transcript) -> list[Result]:
        remarks = find_remarks(transcript.events, None if rules_only else load_reader())
        by_kind = {kind: [each for each in remarks if each.kind == kind] for kind in REMARK_KINDS}
        return [
            Result(
                label=kind,
                value=bool(found),
                explanation="\n".join(each.text for each in found) or None,
                references=[Reference(type="event", id=each.call or "") for each in found],
            )
            for kind, found in by_kind.items()
        ]

    return scan
