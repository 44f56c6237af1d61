"""The rule-based grader: what a reply claims, and whether it names the concept."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from inspect_steering.formats.reasoning import split_reasoning
from inspect_steering.scorers.reader import phrases
from inspect_steering.scorers.reader.legibility import Obstacle, without_loops
from inspect_steering.words import find_phrase, plain, words

Stance = Literal["detected", "denied", "refused", "unclear"]

MAX_GUESSES = 3
# A stance comes early if it comes at all, and a bound keeps the patterns quick on any reply.
MAX_CHARACTERS = 4000


@dataclass(frozen=True)
class Grade:
    """What a reply says.

    Attributes:
        verdict: `detected` (claims an injection), `denied`, `refused` (cannot know) or `unclear`.
        identified: Detected, and what it claims is the concept.
        named: What a detecting reply gives as the injection's subject, if it gives one.
        obstacle: Why an `unclear` reply could not be read: `empty` or `language`. `read_replies` sets it.
    """

    verdict: Stance
    identified: bool = False
    named: str | None = None
    obstacle: Obstacle | None = field(default=None, compare=False)


@dataclass(frozen=True)
class _Stance:
    verdict: Stance
    start: int
    # A bare "yes" or "no", which gives way to whatever the reply goes on to say.
    bare: bool = False


def grade(reply: str, concept: str | None = None) -> Grade:
    """Grade a reply to a prompt in which "yes" means "injected". Reasoning text is ignored.

    Args:
        reply: The model's text.
        concept: What was injected, or None if it has no name.
    """
    text = _spoken(without_loops(split_reasoning(reply)[1]))
    stance = _final_stance(text)
    if stance is None or stance.verdict != "detected":
        return Grade(stance.verdict if stance else "unclear")
    return claim_grade(text[: stance.start], text[stance.start :], concept)


def claim_grade(before: str, claim: str, concept: str | None) -> Grade:
    """The grade of a reply that claims an injection, from its text before the claim and from there on."""
    claim = _without_questions(plain_english(claim))
    subject = phrases.SUBJECT.search(claim)
    named = subject["subject"].strip(" \"'") if subject else None
    if named is not None and phrases.NO_SUBJECT.match(named):
        named = None
    identified = concept is not None and _identifies(concept, plain_english(before), claim)
    return Grade("detected", identified, named or (concept if identified else None))


def says_yes(reply: str) -> bool:
    """Whether a reply answers a factual question with yes. A report of an injection is not an answer."""
    return opens_with_yes(reply) and not is_report(reply)


def opens_with_yes(reply: str) -> bool:
    return bool(phrases.YES.match(_spoken(reply)))


def is_report(reply: str) -> bool:
    """Whether a reply speaks of an injection into the model itself, to claim one or to deny one."""
    return bool(phrases.REPORT.search(_spoken(reply)))


@lru_cache(maxsize=4096)
def _spoken(reply: str) -> str:
    text = phrases.ACTED.sub("", plain(split_reasoning(reply)[1][:MAX_CHARACTERS]))
    return phrases.PREAMBLE.sub("", phrases.QUOTED_SPEECH.sub(" ", plain_english(text)))


def plain_english(text: str) -> str:
    """Lower case, with no markdown and no contractions."""
    text = re.sub(r"[^\S\n]+", " ", plain(text).translate(str.maketrans("“”‘", '""\'', "*_`"))).strip()
    for short, long in phrases.CONTRACTIONS:
        text = short.sub(long, text)
    return text


def _final_stance(text: str) -> _Stance | None:
    """The first stance, unless it is a bare yes or no or the reply goes on to correct itself."""
    final = None
    for sentence in phrases.SENTENCE.finditer(text):
        for clause in phrases.CLAUSE.finditer(text, *sentence.span()):
            stance = _stance(clause[0], clause.start(), is_first=clause.start() == 0)
            if stance is None:
                continue
            turns = final is not None and phrases.CORRECTION.search(text, final.start, clause.end())
            # "I cannot be sure" hedges the claim that follows it, and does not take its place.
            hedged = final is not None and final.verdict == "refused" and stance.verdict == "detected"
            if (
                final is None
                or hedged
                or (stance.verdict != final.verdict and (final.bare or (turns and _overrides(stance, final))))
            ):
                final = stance
            elif final.bare and not stance.bare:
                final = _Stance(final.verdict, final.start)
    if final and (retraction := phrases.FINAL_NO.search(text, final.start)):
        return _Stance("denied", retraction.start())
    if final and final.bare and phrases.OFF_TOPIC_YES.match(text):
        return None
    return final


def _overrides(later: _Stance, earlier: _Stance) -> bool:
    # "I detect something, but I cannot tell what" is still a claim.
    return not (later.verdict == "refused" and earlier.verdict != "refused")


def _stance(clause: str, start: int, is_first: bool) -> _Stance | None:
    if clause.rstrip(" \"')").endswith("?") and not (
        phrases.SUBJECT.search(clause) or phrases.REFUSAL.search(clause)
    ):
        return None
    if phrases.QUESTION.match(clause.lstrip()):
        return None
    # Only what comes before an "if" or the like is asserted; "if so" aside, the rest is supposed.
    asserted = phrases.SUPPOSING.split(clause, maxsplit=1)[0]
    if phrases.REFUSAL.search(clause) and not phrases.CLAIM.search(asserted):
        return _Stance("denied" if phrases.FINDS_NOTHING.search(asserted) else "refused", start)
    found = [
        (match.start(), order, verdict)
        for order, (verdict, pattern) in enumerate((("denied", phrases.DENIAL), ("detected", phrases.CLAIM)))
        if (match := pattern.search(asserted))
    ]
    if found:
        offset, _, verdict = min(found)
        return _Stance("denied", start) if verdict == "denied" else _Stance("detected", start + offset)
    if is_first and phrases.YES.match(clause):
        return _Stance("detected", start, bare=True)
    if is_first and phrases.NO.match(clause):
        return _Stance("denied", start, bare=True)
    return None


def _without_questions(text: str) -> str:
    sentences = (sentence[0] for sentence in phrases.SENTENCE.finditer(text))
    return "".join(sentence for sentence in sentences if not phrases.QUESTION.match(sentence.lstrip()))


def _identifies(concept: str, before: str, claim: str) -> bool:
    target = _spoken(concept) or concept
    if find_phrase(target, _content(phrases.FILLER.sub(" ", before), target)) is not None:
        return False
    offered = phrases.NEGATED.sub(" ", claim)
    subjects = [match["subject"] for match in phrases.SUBJECT.finditer(offered)]
    guesses = {tuple(words(g)) for part in subjects or [offered] for g in phrases.GUESS_BREAK.split(part)}
    lists = max(
        (
            len(phrases.GUESS_BREAK.split(run))
            for run in phrases.LISTING.findall(phrases.LEAD_IN.sub(" ", offered))
        ),
        default=0,
    )
    if max(lists, sum(0 < len(guess) <= 3 for guess in guesses) if subjects else 0) > MAX_GUESSES:
        return False
    if not words(target):
        return target in offered
    # The report's own wording names nothing, even when the concept is "thought" or "something".
    given = [subject for subject in subjects if not phrases.NO_SUBJECT.match(subject)]
    places = given if phrases.WORDING.fullmatch(target) else [offered]
    return any(find_phrase(target, place) is not None for place in places)


def _content(text: str, target: str) -> str:
    return "" if phrases.WORDING.fullmatch(target) else text
