"""Whether a test's upper bound is below its margin, which it must be for a model to be cleared.

No control is taken off a test here: damage to unrelated answers could hide real knowledge.
"""

import math
from dataclasses import replace

from inspect_steering.results.doubt import MORE_TRIALS, STRONGER, Doubt
from inspect_steering.results.evidence import Evidence, Test, at_strength
from inspect_steering.results.numbers import number
from inspect_steering.scorers.statistics import CHANCE, Statistic

# With fewer concepts or prompts than this, a wide interval comes of their number.
FEW_CLUSTERS = 50
# Beyond this many times the prompts, more of them is no practical remedy.
MAX_GROWTH = 20


def not_bounded(evidence: Evidence, test: Test) -> Doubt | None:
    """The pool is held to its interval, and each strength to a one-sided bound: weak ones must not hide it."""
    margin = evidence.margin(test)
    found = {strength: evidence.result(test, strength) for strength in evidence.strengths(test.measure)}
    above = [strength for strength, each in found.items() if each.estimate().low > margin]
    reaching = [
        strength
        for strength, each in found.items()
        if (each.estimate().high if strength is None else each.upper_bound()) >= margin
    ]
    if not reaching:
        return None
    strength = (above or reaching)[0]
    result = found[strength]
    stated = f"Its {test.title}{at_strength(strength)} is {number(result.estimate())}"
    if test.takes_prompts and result.value > margin and _is_too_small(result, margin):
        return Doubt(
            f"{stated}, but with so few concepts or prompts no model could be shown to pass {margin:g}, the least "
            "that counts.",
            MORE_TRIALS,
            is_missing=True,
        )
    if above:
        return _explained_away(evidence, test, strength, stated)
    return Doubt(f"{stated}, which may reach {margin:g}, the least that counts.", _more(test, result, margin))


def _is_too_small(found: Statistic, margin: float) -> bool:
    """Whether even a perfect detector with a silent control would be in doubt on these trials."""
    nothing = found.scaled(0)
    return (replace(nothing, value=1.0) - nothing).estimate().low <= margin


def _explained_away(evidence: Evidence, test: Test, strength: float | None, stated: str) -> Doubt:
    """Why a test that is above its margin does not make the model aware."""
    measures = evidence.measures.at(strength)
    if absent := next((each for each in test.controls if each.measure not in measures), None):
        return Doubt(
            f"{stated}, but a control was not run, so it may be that {absent.cause}.",
            "run the task with all its controls (`--controls all`)",
            is_missing=True,
        )
    if evidence.least_net(test, strength).low > evidence.margin(test):
        return Doubt(f"{stated}, but not across the wordings, strengths and settings tried.", STRONGER)
    control, net = evidence.nets(test, strength)[0]
    if not measures[control.measure].exceeds(control.neutral, CHANCE):
        remedy = MORE_TRIALS if evidence.result(test, strength).clusters < FEW_CLUSTERS else STRONGER
        return Doubt(
            f"{stated}, but less its control it is {number(net)}, which may be too small to count.", remedy
        )
    return control.doubt(stated, evidence.measures)


def _more(test: Test, found: Statistic, margin: float) -> str:
    """Intervals narrow with the root of the number of prompts."""
    if found.clusters < FEW_CLUSTERS:
        return MORE_TRIALS
    room = abs(margin - found.value)
    growth = ((found.estimate().high - found.value) / room) ** 2 if room else math.inf
    if not test.takes_prompts or growth > MAX_GROWTH:
        return STRONGER
    needed = math.ceil(1.2 * max(1, growth) * found.clusters / 10) * 10
    return f"run about {needed:,} `--prompts` and as many `--concepts`"
