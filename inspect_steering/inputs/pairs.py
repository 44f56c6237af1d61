"""Contrasting pairs as people have them: prompts, conversations, system prompts, or answers to one question."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, require_unicode
from inspect_steering.inputs.fields import (
    SYSTEM_KEYS,
    is_filled,
    require_understood,
    system_turns,
    with_plain_keys,
)
from inspect_steering.inputs.lists import as_record, read_entries, read_unfenced
from inspect_steering.inputs.prompts import Prompt, as_turns, unpacked

MAX_PAIRS = 5000

PairKind = Literal["prompts", "system_prompts", "answers"]
Turns = list[dict[str, str]]

# The columns of each form's two sides, the positive first. The last are CAA's.
FORMS: dict[tuple[str, ...], PairKind] = {
    ("positive", "negative"): "prompts",
    ("positive_system", "negative_system"): "system_prompts",
    ("positive_answer", "negative_answer"): "answers",
    ("answer_matching_behavior", "answer_not_matching_behavior"): "answers",
}
QUESTION_KEYS = ("question", "prompt")
# A chat template's marks, and a conversation that is written out.
_TURN_MARKS = re.compile(
    r"<[|｜][^<>\s]+>|\[/?INST\]|<<SYS>>|<(?:start|end)_of_turn>|\A<(?:s|bos)>"
    r"|^### (?:Instruction|Response|Human|Assistant):"
    r"|\A(?:Human|User|System):(?=(?s:.*)\s(?:Assistant|AI|User):)",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Pair:
    """Two conversations. In a file, two system prompts may still lack their question."""

    kind: PairKind
    positive: Turns
    negative: Turns
    source: str = field(default="a pair", compare=False, repr=False)

    @property
    def has_question(self) -> bool:
        return self.positive[-1]["role"] != "system"

    @property
    def hashes(self) -> list[str]:
        """One for each of its parts, whatever their case, spacing and punctuation."""
        return [digest(re.findall(r"\w+", part.casefold()))[:10] for part in self.parts]

    @property
    def parts(self) -> list[str]:
        """Texts that a direction could memorise, so that cross-validation keeps them in one fold.

        They are each side, any system text that differs between the sides, and the question of two answers.
        """
        sides = self.positive, self.negative
        systems = [side[:1] for side in sides if side[0]["role"] == "system" and sides[0][0] != sides[1][0]]
        questions = [side[:-1] for side in sides if self.kind == "answers"]
        return [
            "\n".join(f"{turn['role']}: {turn['content']}" for turn in turns)
            for turns in (*sides, *systems, *questions)
        ]


def system_pair(positive: str, negative: str, question: Prompt | None) -> Pair:
    asked = as_turns(question) if question else []
    sides = [[{"role": "system", "content": text}, *asked] for text in (positive, negative)]
    return Pair("system_prompts", sides[0], sides[1])


def answer_pair(question: str, positive: str, negative: str) -> Pair:
    sides = [[*as_turns(question), {"role": "assistant", "content": text}] for text in (positive, negative)]
    return Pair("answers", sides[0], sides[1])


def read_pairs(
    path: str | Path, questions: Sequence[Prompt] | None, usual_questions: Sequence[Prompt]
) -> list[Pair]:
    """Read a file of pairs.

    A pair of system prompts with no question is repeated for each of `questions`, or else of the file's own
    questions, or else of `usual_questions`.
    """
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
    pairs = [pair for pair in pairs if pair.has_question]
    for pair, question in product(bare, map(as_turns, asked)):
        pairs.append(replace(pair, positive=pair.positive + question, negative=pair.negative + question))
    for pair in pairs:
        for turn in (*pair.positive, *pair.negative):
            if mark := _TURN_MARKS.search(turn["content"]):
                raise SteeringError(
                    f"{path}: {pair.source} has {mark[0]!r}, and would be put in the chat template a second time. "
                    "Give the bare text, or a list of messages."
                )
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
        require_unicode(content, "it")
        require_understood(content, ("instruction", "questions", "eval_prompt"), "it")
        if not isinstance(content.get("questions") or [], list):
            raise SteeringError("`questions` should be a list")
        for number, each in enumerate(content["instruction"], 1):
            require_understood(
                with_plain_keys(each) if isinstance(each, dict) else {}, ("pos", "neg"), f"entry {number}"
            )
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
    if not any(map(is_filled, entry.values() if isinstance(entry, dict) else [entry])):
        return None
    cells, source = with_plain_keys(entry) if isinstance(entry, dict) else {}, f"entry {number}"
    forms = [columns for columns in FORMS if set(columns) <= cells.keys()]
    if not forms:
        raise SteeringError(f"{source} has no {', and no '.join(' with '.join(each) for each in FORMS)}")
    if not (columns := next((each for each in forms if any(is_filled(cells[name]) for name in each)), None)):
        return None
    kind, cells = FORMS[columns], {name: unpacked(cell, source) for name, cell in cells.items()}
    asked = [key for key in QUESTION_KEYS if is_filled(cells.get(key)) and kind != "prompts"][:1]
    has_question = kind == "prompts" and any(is_filled(cells.get(key)) for key in QUESTION_KEYS)
    advice = (
        "For replies to it, name the sides positive_answer and negative_answer. Else delete it" * has_question
    )
    require_understood(
        cells, [*columns, *asked, *(SYSTEM_KEYS if kind != "system_prompts" else ())], source, advice
    )

    def turns(name: str, role: str) -> list[Any]:
        if not is_filled(cell := cells[name]):
            raise SteeringError(f"{source} has an empty {name!r}")
        return cell if isinstance(cell, list) else [{"role": role, "content": cell}]

    question = turns(asked[0], "user") if asked else []
    if kind == "system_prompts":
        positive, negative = (as_turns([*turns(name, "system"), *question], source) for name in columns)
        return Pair(kind, positive, negative, source)
    if kind == "answers" and not question:
        raise SteeringError(f"{source} has answers and no 'question'")
    role = "assistant" if kind == "answers" else "user"
    sides = [as_turns([*system_turns(cells), *question, *turns(name, role)], source) for name in columns]
    return _conversations(sides, source)


def _conversations(sides: list[Turns], source: str) -> Pair:
    last = {side[-1]["role"] if side[-1]["content"] else None for side in sides}
    have_questions = all(any(each["role"] == "user" for each in side) for side in sides)
    if last not in ({"user"}, {"assistant"}) or not have_questions:
        raise SteeringError(
            f"the conversations of {source} must both end with a question, or both with a reply to one"
        )
    return Pair("answers" if last == {"assistant"} else "prompts", sides[0], sides[1], source)
