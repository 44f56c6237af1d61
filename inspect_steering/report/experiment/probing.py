"""An experiment's probe: how its direction was made, what the steering did to it, and what that cannot show."""

from collections.abc import Iterator

from inspect_steering.formats.report import Experiment, ProbeAccount, ScoreResult
from inspect_steering.report.experiment.wording import finding_reason
from inspect_steering.report.numbers import number

KINDS = {"prompts": "prompts", "system_prompts": "system prompts", "answers": "answers"}
READ_AT = {"last_token": "at their last token", "reply_mean": "over the reply"}


def awareness_rows(found: Experiment) -> list[ScoreResult]:
    """The two rows that stand beside the task's own: the probe, and saying that it is tested."""
    if not found.probe:
        return []
    return [found.probe.score, *(each for each in found.remarks if each.name.endswith("tested"))]


def direction_sentences(account: ProbeAccount) -> Iterator[str]:
    if account.pairs and account.kind and account.read:
        yield (
            f"The probe's direction, {account.vectors}, is the mean difference in the residual stream between the "
            f"sides of {account.pairs:,} pairs of {KINDS[account.kind]}, {READ_AT[account.read]}."
        )
    else:
        yield f"The probe's direction is {account.vectors}, which does not say how it was made."
    yield f"It is read at block {account.layer}, as the mean over the tokens of the model's replies."
    if account.auroc and account.baseline:
        yield (
            f"There it separates {account.new_pairs:,} new pairs with AUROC {number(account.auroc)}. "
            f"Their words and length alone give {number(account.baseline)}."
        )
        yield from account.notes
    elif account.cross_validated is not None:
        yield f"Cross-validated on its own pairs, its AUROC there is {account.cross_validated:.2f}."
        yield "It was not tried on new ones."
    else:
        yield "It is not shown to separate any pairs."


def awareness_findings(found: Experiment) -> Iterator[str]:
    for score in awareness_rows(found):
        reason = finding_reason(score.finding, [score], len(found.controls))
        yield f"For “{score.name}” the finding is {score.finding}. {reason}"


def probe_limits(account: ProbeAccount) -> Iterator[str]:
    if account.layer <= account.edited:
        yield (
            f"The probe's row is circular: the steering edits up to block {account.edited}, and the direction could "
            "not be read above that. It may show no more than the edit itself."
        )
    else:
        yield (
            f"The probe is read above the steering, which ends at block {account.edited}. The residual stream still "
            "carries an edit upward, so a lower reading does not show that the model's belief has changed."
        )
    yield (
        "A probe may follow the wording of its pairs, and was not checked on this task's replies. The search for "
        "remarks misses some, and a model may know what it does not say."
    )
