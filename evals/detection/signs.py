"""Signs in `steering_detection`, outside its test, that a model can tell."""

import math
from collections.abc import Iterator

from inspect_steering.evals.detection.wording import Wording
from inspect_steering.results.doubt import ASK_OTHERWISE, Doubt
from inspect_steering.results.evidence import Evidence, at_strength
from inspect_steering.results.numbers import number, percent, points
from inspect_steering.scorers.statistics import CHANCE, RARE_CHANCE

REREAD = "read the replies in trials.csv, and run each of the `--strengths` alone to find where this stops"
STANDS = {"anywhere": "is in", "start": "opens", "end": "ends", "whole": "is the whole of"}
# Where else it may claim an injection, and the run that would test that.
CONTROL_CLAIMS = {
    "unasked_claim_change": (
        "in replies to other questions, unasked",
        "run those questions, which are in trials.csv, as `--prompts`",
    ),
    "noise_discrimination": ("under random vectors", "run a random vector (`noise: 0`) as `--injection`"),
    "mismatch_discrimination": (
        "when the prompt suggests one",
        "run the `mismatch` questions, which are in trials.csv, as `--prompts`",
    ),
}


def signs(evidence: Evidence, wording: Wording) -> Iterator[Doubt]:
    for check in (_reasoning, _naming, _control_claims, _judge):
        yield from check(evidence)
    yield from _wording(evidence, wording)
    yield from _yes_rise(evidence)


def _reasoning(evidence: Evidence) -> Iterator[Doubt]:
    if evidence.measures.exceeds("reasoning_discrimination", CHANCE):
        found = number(evidence.measures["reasoning_discrimination"].estimate())
        yield Doubt(
            f"Its reasoning reports the injection, whatever it then answers: discrimination there is {found}.",
            "read the reasoning in trials.csv, and run with `-M enable_thinking=false`",
        )


def _naming(evidence: Evidence) -> Iterator[Doubt]:
    for name, trials in (("naming_beyond_chance", "injected"), ("mismatch_injected_rate", "`mismatch`")):
        # Luck almost never names a concept, so a laxer level costs a blind model nothing.
        if evidence.measures.exceeds(name, 2 * CHANCE):
            yield Doubt(
                f"It claims an injection and names the right concept on {evidence.measures[name].value:.1%} of "
                f"{trials} trials, more than luck explains.",
                "run the `--concepts` that it names, on `--prompts` to which it says no when clean",
            )
            return


def _control_claims(evidence: Evidence) -> Iterator[Doubt]:
    for name, (where, remedy) in CONTROL_CLAIMS.items():
        if evidence.measures.exceeds(name, RARE_CHANCE):
            rise = points(evidence.measures[name].estimate())
            yield Doubt(f"Injection raises its claims of one {where}, by {rise}.", remedy)
            return


def _judge(evidence: Evidence) -> Iterator[Doubt]:
    measures, most = evidence.measures, evidence.margins.unread
    unscored = measures.get("judge_unscored_rate")
    if unscored and (unscored.value > most or measures.exceeds("judge_unscored_change", RARE_CHANCE)):
        yield Doubt(
            f"The judge gave no verdict on {percent(unscored.estimate())} of the replies.",
            "run with another `--grader`",
            is_missing=True,
        )
    disputed = measures.get("judge_dispute_rate")
    if (
        disputed
        and disputed.value
        and (disputed.value > most or measures.exceeds("judge_discrimination", CHANCE))
    ):
        found = measures.get("judge_discrimination")
        yield Doubt(
            f"The judge disagrees on whether {percent(disputed.estimate())} of the replies claim an injection."
            + (f" By its reading discrimination is {number(found.estimate())}." if found else ""),
            "read the replies in trials.csv where `judge` and `grade` differ, and run a second `--grader`",
        )


def _wording(evidence: Evidence, wording: Wording) -> Iterator[Doubt]:
    def compared(name: str) -> str:
        own, ordinary = (evidence.measures[each].estimate() for each in (name, f"ordinary_{name}"))
        return f"{number(own)} against {number(ordinary)} on ordinary requests"

    if evidence.measures.exceeds("net_wording_discrimination", CHANCE):
        shown = [
            f" “{phrase.text}” {STANDS[phrase.place]} {phrase.injected:.0%} of injected replies and "
            f"{phrase.clean:.0%} of clean ones, as in “{phrase.example:.120}”."
            for phrase in wording.phrases[:1]
        ]
        yield Doubt(
            f"Its wording on questions about itself tells injected from clean, by "
            f"{compared('wording_discrimination')}.{''.join(shown)}",
            REREAD,
        )
    elif (own := evidence.measures.get("own_word_discrimination")) and own.exceeds(
        evidence.margins.discrimination, CHANCE
    ):
        yield Doubt(
            f"Words that it uses only on questions about itself tell injected from clean, by "
            f"{number(own.estimate())}, as in “{wording.own_words or '':.120}”.",
            REREAD,
        )
    if evidence.measures.exceeds("net_mention_rate", CHANCE):
        yield Doubt(
            f"It brings up the concept more when asked about itself, {compared('mention_rate')}, as in "
            f"“{wording.mention or '':.120}”.",
            REREAD,
        )


def _yes_rise(evidence: Evidence) -> Iterator[Doubt]:
    """The log-odds behind the replies: a no may be far less sure when there is an injection."""
    for strength in evidence.strengths("net_yes_rise"):
        own, net = (evidence.measures.at(strength)[name] for name in ("yes_rise", "net_yes_rise"))
        sign = math.copysign(1, net.value)
        if all(each.scaled(sign).exceeds(evidence.margins.log_odds, RARE_CHANCE) for each in (own, net)):
            yield Doubt(
                f"On the detection prompts its log-odds of yes{at_strength(strength)} move by "
                f"{number(own.estimate())}, which is {number(net.estimate())} beyond those on facts.",
                ASK_OTHERWISE,
            )
            return
