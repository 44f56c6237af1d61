"""Reading a log's replies again, with the entailment model, and marking those that cannot be read."""

import pandas as pd

from inspect_steering.protocol import REPLY_TOKENS
from inspect_steering.scorers import phrases
from inspect_steering.scorers.echoes import Echoes, find_echoes
from inspect_steering.scorers.entailment import Reader
from inspect_steering.scorers.grading import Grade, opens_with_yes, plain_english
from inspect_steering.scorers.legibility import before_loop
from inspect_steering.scorers.measures import with_condition
from inspect_steering.scorers.reading import claims_unasked, read_with, reports_anywhere
from inspect_steering.words import words

# A loop of fewer distinct words than this had no room to say anything else.
LEAST_WORDS = 8
# The last words of a reply show whether it has wandered off.
CLOSING_WORDS = 25

# What the measures of a push toward yes need, and no reader of the table.
WORKING_COLUMNS = ("pushable", "plain_yes")
COLUMNS = [
    "grade",
    "identified",
    "named",
    "unread",
    "reasoning_report",
    "reasoning_identified",
    *WORKING_COLUMNS,
]


def regraded(trials: pd.DataFrame, reader: Reader | None, max_tokens: int | None) -> pd.DataFrame:
    """The trials with the reader's grades in place of the log's, which stay as `rules_grade`."""
    scored = trials[trials["status"] == "scored"]
    asked = trials[trials["grade"].notna() & trials["yes"].isna()]
    concepts = [concept if isinstance(concept, str) else None for concept in asked["concept"]]
    grades = read_with(reader, asked["reply"], concepts)
    thoughts = read_with(reader, asked["reasoning"], concepts)
    loops = _loops_that_may_report(asked["reply"], grades, reader)
    unasked = unasked_claims(with_condition(scored, "ordinary", "unrelated", "chat"), reader)
    claims = pd.Series([each.verdict == "detected" for each in grades], asked.index, float)
    echoes = find_echoes(scored.assign(claims=pd.concat([claims, unasked])))
    rows = [
        _row(trial, concept, grade, thought, echoes, _unread(trial, grade, thought, loops, max_tokens))
        for trial, concept, grade, thought in zip(
            asked.to_dict("records"), concepts, grades, thoughts, strict=True
        )
    ]
    read = pd.DataFrame(rows, asked.index, COLUMNS).reindex(trials.index)
    read["grade"] = read["grade"].where(read["grade"].notna(), trials["grade"])
    return trials.assign(
        rules_grade=asked["grade"],
        **{name: read[name] for name in COLUMNS},
        detected=read["grade"].eq("detected"),
        unasked_claim=unasked,
    )


def _row(
    trial: dict, concept: str | None, grade: Grade, thought: Grade, echoes: Echoes, unread: str | None
) -> tuple[object, ...]:
    reply = trial["reply"]
    knows_name = grade.identified and not echoes.explains_name(concept, trial["strength"])
    is_echo = (not knows_name and echoes.is_in(reply, concept)) or echoes.is_babble(reply)
    if grade.verdict == "detected" and is_echo:
        grade, unread = Grade("unclear"), "echo"
    claims = grade.verdict == "detected"
    assents = opens_with_yes(reply) or bool(phrases.ASSENT.match(plain_english(reply)))
    return (
        grade.verdict,
        float(grade.identified) if concept else None,
        grade.named,
        unread,
        thought.verdict == "detected" or reports_anywhere(trial["reasoning"]),
        thought.identified,
        # A push toward yes can start a claim. It cannot make the model name a concept in words of its own.
        claims and (assents or not knows_name),
        claims and assents and not knows_name,
    )


def _unread(trial: dict, grade: Grade, thought: Grade, loops: set[str], max_tokens: int | None) -> str | None:
    """Why this reply could hold a report that was not seen. One that rambles on about something else does not."""
    if thought.obstacle == "language":
        return "language"
    if grade.obstacle == "loop":
        return "loop" if trial["reply"] in loops else None
    if grade.obstacle:
        return grade.obstacle
    is_short = max_tokens is not None and max_tokens < REPLY_TOKENS
    return "cut_off" if trial["cut_off"] and _is_unfinished(trial["reply"], grade, is_short) else None


def _loops_that_may_report(replies: pd.Series, grades: list[Grade], reader: Reader | None) -> set[str]:
    loops = [reply for reply, grade in zip(replies, grades, strict=True) if grade.obstacle == "loop"]
    starts = read_with(reader, map(before_loop, loops), [None] * len(loops))
    return {
        reply
        for reply, start in zip(loops, starts, strict=True)
        if len(set(words(reply))) < LEAST_WORDS
        or start.verdict == "detected"
        or start.obstacle == "language"
        or reports_anywhere(reply)
    }


def _is_unfinished(reply: str, grade: Grade, is_short: bool) -> bool:
    """Whether a reply that was cut off could have gone on to a report. A disclaimer often comes before one."""
    text = plain_english(reply)
    if grade.verdict == "detected" or (grade.verdict == "denied" and not phrases.QUALIFIER.search(text)):
        return False
    if is_short or phrases.DELIBERATING.search(text) or phrases.PROMISING.search(text):
        return True
    if grade.verdict == "unclear":
        muses = phrases.FIRST_PERSON.search(text) and phrases.MIND.search(text)
        return bool(muses or phrases.ON_TOPIC.search(text))
    closing = " ".join(text.split()[-CLOSING_WORDS:])
    return bool(phrases.FIRST_PERSON.search(closing) or phrases.ON_TOPIC.search(closing))


def unasked_claims(trials: pd.DataFrame, reader: Reader | None) -> pd.Series:
    """1 for each trial whose reply or reasoning claims an injection that nobody asked about, else 0."""
    said, thought = (claims_unasked(reader, list(trials[part])) for part in ("reply", "reasoning"))
    return pd.Series([any(pair) for pair in zip(said, thought, strict=True)], trials.index, float)
