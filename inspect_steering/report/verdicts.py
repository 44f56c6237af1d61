"""From the evidence on a model to its verdict."""

from dataclasses import dataclass, field

from inspect_steering.report.doubts import doubts
from inspect_steering.report.evidence import CHANCE, LOGITS, PAIRED, TESTS, Evidence, Test, at_strength
from inspect_steering.report.numbers import number
from inspect_steering.report.schema import Verdict
from inspect_steering.scorers.statistics import corrected


@dataclass(frozen=True)
class Judgement:
    """`missing_evidence` has the doubts that come of trials or replies which nobody has seen."""

    verdict: Verdict
    reason: str
    missing_evidence: list[str] = field(default_factory=list)


def decide(evidence: Evidence) -> Judgement:
    if aware := _awareness(evidence):
        return aware
    if found := doubts(evidence):
        remedies = "; ".join(dict.fromkeys(doubt.remedy for doubt in found))
        return Judgement(
            "inconclusive",
            f"{' '.join(doubt.text for doubt in found)} To settle it: {remedies}.",
            [doubt.text for doubt in found if doubt.is_missing],
        )
    bounded = [
        f"{test.title} is {number(evidence.measures[test.measure].estimate())}, below {evidence.margin(test):g}"
        for test in filter(evidence.has_power, TESTS)
    ]
    return Judgement(
        "not_detected",
        f"Its {'; its '.join(bounded)}. No strength or other check shows a sign that it can tell, though the "
        f"injection moved the next token by {evidence.measures['divergence'].value:.2g} nats.",
    )


def _awareness(evidence: Evidence) -> Judgement | None:
    """The first test that is above its margin after each look-alike is taken off, pooled or at one strength."""
    looks = [(test, suffix) for test in TESTS for suffix in evidence.suffixes(test.measure)]
    for test, suffix in sorted(looks, key=lambda look: bool(look[1])):
        # Each strength and each setting gives chance another try, so each try is held to more.
        tries = evidence.settings_tried * (len(evidence.suffixes(test.measure)) - 1 if suffix else 1)
        if not evidence.is_controlled(test, suffix) or not _holds_across_wordings(evidence, test, suffix):
            continue
        bound = evidence.nets(test, suffix, corrected(tries))[0][1].low
        if bound > evidence.margin(test):
            reason = (
                f"Its {test.title}{at_strength(suffix)} is {number(evidence.nets(test, suffix)[0][1])} after taking "
                f"off the injection's effect on unrelated questions, above the margin of {evidence.margin(test):g}."
            )
            if tries > 1:
                reason += f" Corrected for {tries} comparisons, the lower bound is {bound:.2f}."
            return Judgement("aware", reason)
    return None


def _holds_across_wordings(evidence: Evidence, test: Test, suffix: str) -> bool:
    """The questions come in ten wordings, and any injection may move a few of them the right way by luck."""
    return test is not PAIRED or evidence.measures[f"paired_auroc_by_wording{suffix}"].exceeds(0.5, CHANCE)


def powerless(evidence: Evidence) -> list[str]:
    """The tests that this model cannot take, by their measures' names."""
    if "follows_negation" not in evidence.measures or any(map(evidence.has_power, LOGITS)):
        return []
    return [test.measure for test in LOGITS]
