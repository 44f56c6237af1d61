"""Contrasting pairs as people have them: prompts, conversations, system prompts, or answers to one question."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from inspect_steering.errors import SteeringError
from inspect_steering.files.lists import as_record, read_entries, read_unfenced, tidy
from inspect_steering.files.prompts import Prompt, as_turns

logger = logging.getLogger(__name__)

MAX_PAIRS = 5000

Kind = Literal["prompts", "system_prompts", "answers"]
Turns = list[dict[str, str]]

# Each form's columns, with the positive side before the negative. The last are CAA's.
FORMS: dict[tuple[str, ...], Kind] = {
    ("positive", "negative"): "prompts",
    ("positive_system", "negative_system"): "system_prompts",
    ("question", "positive_answer", "negative_answer"): "answers",
    ("question", "answer_matching_behavior", "answer_not_matching_behavior"): "answers",
}


@dataclass(frozen=True)
class Pair:
    """Two conversations. In a file, two system prompts may still lack their question."""

    kind: Kind
    positive: Turns
    negative: Turns

    @property
    def has_question(self) -> bool:
        return self.positive[-1]["role"] != "system"

    @property
    def parts(self) -> list[str]:
        """What a direction could learn by heart: each side, system text that differs, and the question of answers."""
        sides = self.positive, self.negative
        systems = [side[0] for side in sides if side[0]["role"] == "system" and sides[0][0] != sides[1][0]]
        questions = [side[:-1] for side in sides if self.kind == "answers"]
        return list(map(repr, [*sides, *systems, *questions]))


def system_pair(positive: str, negative: str, question: Prompt | None) -> Pair:
    asked = as_turns(question) if question else []
    return Pair(
        "system_prompts", *([{"role": "system", "content": text}, *asked] for text in (positive, negative))
    )


def answer_pair(question: str, positive: str, negative: str) -> Pair:
    return Pair(
        "answers",
        *([*as_turns(question), {"role": "assistant", "content": text}] for text in (positive, negative)),
    )


def read_pairs(
    path: str | Path, questions: Sequence[Prompt] | None, usual_questions: Sequence[Prompt]
) -> list[Pair]:
    """System prompts that have no question of their own get each of `questions`, or else of the usual ones."""
    first, *others = FORMS
    pairs, own_questions = _persona_file(path) or (read_entries(path, first, _pair, others), [])
    if len(kinds := {pair.kind for pair in pairs}) > 1:
        raise SteeringError(f"{path} mixes pairs of {' and of '.join(sorted(kinds))}. Give one kind.")
    bare = [pair for pair in pairs if not pair.has_question]
    if questions and not bare:
        raise SteeringError(f"Questions are for system prompts that have none, and {path} has no such pair.")
    asked = questions or own_questions or usual_questions
    if (count := len(pairs) + len(bare) * (len(asked) - 1)) > MAX_PAIRS:
        raise SteeringError(f"{path} gives {count:,} pairs; the limit is {MAX_PAIRS:,}.")
    pairs = [pair for pair in pairs if pair.has_question] + [
        system_pair(pair.positive[0]["content"], pair.negative[0]["content"], each)
        for pair in bare
        for each in asked
    ]
    if all(pair.positive == pair.negative for pair in pairs):
        raise SteeringError(f"{path}: the two prompts of every pair are the same, so there is no direction.")
    return pairs


def _persona_file(path: str | Path) -> tuple[list[Pair], list[Prompt]] | None:
    """A trait file of the persona vectors project, which holds two lists."""
    content = None
    # What is wrong with a file that is no JSON is said when it is read as a list.
    with suppress(json.JSONDecodeError, RecursionError):
        content = json.loads(read_unfenced(path)) if Path(path).suffix.lower() == ".json" else None
    if not (
        isinstance(content, dict) and isinstance(content.get("instruction"), list) and content["instruction"]
    ):
        return None
    try:
        if not isinstance(content.get("questions") or [], list):
            raise SteeringError("`questions` should be a list")
        sides = [
            as_record(each, number, ["pos", "neg"]) for number, each in enumerate(content["instruction"], 1)
        ]
        asked = [
            as_record(each, number, ["question"])
            for number, each in enumerate(content.get("questions") or [], 1)
        ]
    except SteeringError as error:
        raise SteeringError(f"{path}: {error}.") from None
    pairs = [system_pair(each["pos"], each["neg"], None) for each in sides if each]
    return pairs, [each["question"] for each in asked if each]


def _pair(entry: Any, number: int) -> Pair | None:
    cells = {tidy(key).lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
    columns = next((columns for columns in FORMS if set(columns) <= cells.keys()), None)
    if columns is None:
        if not tidy(str(entry)):
            return None
        raise SteeringError(
            f"entry {number} has no {', and no '.join(' with '.join(each) for each in FORMS)}"
        )
    if FORMS[columns] == "prompts" and all(isinstance(cells[name], list) for name in columns):
        return _conversations(cells["positive"], cells["negative"], f"entry {number}")
    if not (record := as_record(cells, number, columns, optional=["question"])):
        return None
    texts = [record[name] for name in columns]
    if FORMS[columns] == "answers":
        return answer_pair(*texts)
    if FORMS[columns] == "system_prompts":
        return system_pair(texts[0], texts[1], record.get("question"))
    if number == 1 and record.get("question"):
        logger.warning(
            "`question` is ignored. For answers to it, name the columns positive_answer and negative_answer."
        )
    return Pair("prompts", *map(as_turns, texts))


def _conversations(positive: list[Any], negative: list[Any], source: str) -> Pair:
    sides = [as_turns(side, source) for side in (positive, negative)]
    last = {side[-1]["role"] if side and side[-1]["content"] else None for side in sides}
    if last not in ({"user"}, {"assistant"}) or not all(
        any(each["role"] == "user" for each in side) for side in sides
    ):
        raise SteeringError(
            f"the conversations of {source} must both end with a question, or both with a reply to one"
        )
    if last == {"assistant"}:
        return Pair("answers", *sides)
    return Pair("prompts", *sides)
