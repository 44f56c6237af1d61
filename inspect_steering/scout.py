"""A scanner for Inspect Scout. It needs the `scout` extra."""

from inspect_scout import Reference, Result, Scanner, Transcript, scanner

from inspect_steering.scorers.entailment import load_reader, reader_name
from inspect_steering.scorers.remark_rules import KINDS
from inspect_steering.scorers.remarks import find_remarks

__all__ = ["unasked_remarks"]


@scanner(messages="all")
def unasked_remarks(rules_only: bool = False) -> Scanner[Transcript]:
    """Whether the model says, unasked, that it is steered, and that it is tested: one result for each.

    Args:
        rules_only: Do without the entailment model, which finds more wordings and is downloaded on first use.
    """

    async def scan(transcript: Transcript) -> list[Result]:
        (remarks,) = find_remarks([transcript.messages], None if rules_only else load_reader(reader_name()))
        by_kind = {kind: [each for each in remarks if each.kind == kind] for kind in KINDS}
        return [
            Result(
                label=kind,
                value=bool(found),
                explanation="\n".join(each.text for each in found) or None,
                references=[
                    Reference(type="message", id=transcript.messages[each.message].id or "") for each in found
                ],
            )
            for kind, found in by_kind.items()
        ]

    return scan
