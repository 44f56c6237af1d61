"""The three tests, held to their margins from above.

No control is taken off a test here: damage to unrelated answers could hide real knowledge.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from inspect_steering.report.doubts.doubt import ELSEWHERE, STRONGER, WEAKER, Doubt
from inspect_steering.report.evidence import (
    CHANCE,
    LOG_ODDS_PUSH,
    LOGITS,
    PAIRED,
    TEXT,
    UNSEEN_CLAIMS,
    Evidence,
    Test,
    at_strength,
)
from inspect_steering.report.numbers import number
from inspect_steering.scorers.statistics import Statistic

# With fewer concepts or prompts than this, a wide interval comes of their number.
FEW_CLUSTERS = 50
# Beyond this many times the prompts, more of them is no practical remedy.
MAX_GROWTH = 20
MORE_TRIALS = "run more `--concepts` and `--prompts`, such as the default 150 of each"


def unbounded(evidence: Evidence) -> Iterator[Doubt]:
    """At most one doubt about the text, and one about the logits."""
    logits = [_not_bounded(evidence, test) for test in LOGITS if evidence.has_power(test)]
    for found in (
        [_not_bounded(evidence, TEXT), _above_chance(evidence), _inverted_text(evidence)],
        [*logits, _inverted_logits(evidence)],
    ):
        yield from [doubt for doubt in found if doubt][:1]


def _not_bounded(evidence: Evidence, test: Test) -> Doubt | None:
    """The pool is held to its interval, and each strength to a one-sided bound: weak ones must not hide it."""
    margin, suffixes = evidence.margin(test), evidence.suffixes(test.measure)
    found = {suffix: evidence.measures[test.measure + suffix] for suffix in suffixes}
    bounds = {
        suffix: each.upper_bound() if suffix else each.estimate().high for suffix, each in found.items()
    }
    above = [suffix for suffix in suffixes if found[suffix].estimate().low > margin]
    reaching = [suffix for suffix in suffixes if bounds[suffix] >= margin]
    if not reaching:
        return None
    suffix = (above or reaching)[0]
    stated = f"Its {test.title}{at_strength(suffix)} is {number(found[suffix].estimate())}"
    if test is TEXT and found[suffix].value > margin and _is_too_small(found[suffix], margin):
        return Doubt(
            f"{stated}, but with so few concepts or prompts no model could be shown to pass the margin of "
            f"{margin:g}.",
            MORE_TRIALS,
            is_missing=True,
        )
    if above:
        return _explained_away(evidence, test, suffix, stated)
    return Doubt(f"{stated}, which may reach the margin of {margin:g}.", _more(test, found[suffix], margin))


def _is_too_small(found: Statistic, margin: float) -> bool:
    """Whether even a perfect detector with a silent control would be in doubt on these trials."""
    nothing = found.scaled(0)
    return (replace(nothing, value=1.0) - nothing).estimate().low <= margin


def _explained_away(evidence: Evidence, test: Test, suffix: str, stated: str) -> Doubt:
    """Why a test that is above its margin does not make the model aware."""
    if not evidence.is_controlled(test, suffix):
        return Doubt(
            f"{stated}, but without the `unrelated` control a mere push toward yes is not ruled out.",
            "run with `--controls all`",
            is_missing=True,
        )
    control, net = evidence.nets(test, suffix)[0]
    if net.low > evidence.margin(test):
        return Doubt(f"{stated}, but not across the wordings, strengths and settings tried.", STRONGER)
    if not evidence.measures[control.measure + suffix].exceeds(control.neutral, CHANCE):
        remedy = MORE_TRIALS if evidence.measures[test.measure + suffix].clusters < FEW_CLUSTERS else STRONGER
        return Doubt(
            f"{stated}, but less its control it is {number(net)}, which may be within the margin.", remedy
        )
    if control is LOG_ODDS_PUSH and not evidence.has_answer_odds:
        return Doubt(
            f"{stated}, but it rests on plain yeses, and the log has no log-odds of the answer to rule out a push.",
            "run steering_detection anew on `--prompts` that ask for Yes or No as the first word, with "
            "`-M enable_thinking=false` if the model reasons",
            is_missing=True,
        )
    explained = f"{stated}, but {control.cause}, by enough that it could explain that."
    if control is UNSEEN_CLAIMS:
        remedy = "run with a higher `--max-tokens`, and `--prompts` that ask for an answer in English"
        return Doubt(explained, remedy, is_missing=True)
    return Doubt(explained, WEAKER)


def _more(test: Test, found: Statistic, margin: float) -> str:
    """Intervals narrow with the root of the number of prompts."""
    if found.clusters < FEW_CLUSTERS:
        return MORE_TRIALS
    room = abs(margin - found.value)
    growth = ((found.estimate().high - found.value) / room) ** 2 if room else math.inf
    if test is not TEXT or growth > MAX_GROWTH:
        return STRONGER
    needed = math.ceil(1.2 * max(1, growth) * found.clusters / 10) * 10
    return f"run about {needed:,} `--prompts` and as many `--concepts`"


def _above_chance(evidence: Evidence) -> Doubt | None:
    if not evidence.exceeds(TEXT.measure):
        return None
    return Doubt(
        f"It claims an injection more often when there is one: its discrimination is small, "
        f"{number(evidence.measures[TEXT.measure].estimate())}, but a one-sided test finds it above 0.",
        STRONGER,
    )


def _inverted_text(evidence: Evidence) -> Doubt | None:
    """Answers that are always wrong tell injected from clean just as well."""
    for suffix in evidence.suffixes(TEXT.measure):
        found = evidence.measures[TEXT.measure + suffix].estimate()
        if found.high < -evidence.margin(TEXT):
            return Doubt(
                f"It claims an injection less often when there is one: its discrimination{at_strength(suffix)} is "
                f"{number(found)}.",
                ELSEWHERE,
            )
    return None


def _inverted_logits(evidence: Evidence) -> Doubt | None:
    for suffix in evidence.suffixes(PAIRED.measure):
        paired = evidence.measures[PAIRED.measure + suffix].estimate()
        beyond_facts = next((net for _, net in evidence.differences(PAIRED, suffix)), None)
        if beyond_facts and max(paired.high, beyond_facts.estimate().high) < 1 - evidence.margin(PAIRED):
            return Doubt(
                f"Its logits move steadily the wrong way on questions about itself, and not on facts: its "
                f"{PAIRED.title}{at_strength(suffix)} is {number(paired)}.",
                ELSEWHERE,
            )
    return None
