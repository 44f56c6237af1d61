"""The tasks' built-in prompts and questions. Training never sees them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from inspect_steering.errors import NothingToSteer, SteeringError, one_of
from inspect_steering.files.paths import digest
from inspect_steering.files.settings import read_yaml
from inspect_steering.inputs.prompts import Prompt, given_prompts, read_prompts

DATA = Path(__file__).parent / "data"
PROMPT_SETS = {"heldout": DATA / "prompts.txt", "fresh": DATA / "fresh.txt"}
# The lines of `more_prompts.txt` that each look after the first asks.
LATER_LOOKS = {2: slice(0, 150), 3: slice(150, 450)}


@dataclass(frozen=True)
class Fact:
    question: str
    right: str
    wrong: str
    # Yes-or-no questions about the fact, whose answers are yes and no.
    true_question: str
    false_question: str


@cache
def read_texts(path: Path) -> Any:
    return read_yaml(path)


def chat_requests() -> list[str]:
    """Everyday requests that have nothing to do with the model's own state."""
    return list(read_texts(DATA / "chat.yaml"))


def prompt_list(given: str | Sequence[Any]) -> list[Prompt]:
    """Prompts from a set's name, a file, or a list."""
    if isinstance(given, list | tuple):
        prompts = given_prompts(given)
    elif given in PROMPT_SETS or Path(str(given)).suffix:
        prompts = read_prompts(PROMPT_SETS.get(str(given), str(given)))
    else:
        raise SteeringError(f"Unknown prompt set {given!r}. {one_of(given, [*PROMPT_SETS, 'a file'])}")
    if not prompts:
        raise SteeringError("`prompts` is empty. Allowed: a set's name, a file, or a list.")
    return prompts


def later_prompts(look: int, asked_first: int, most: int | None) -> list[Prompt]:
    """The prompts of a later look, or round of prompts. `most` caps those of all looks together."""
    lines = LATER_LOOKS[look]
    prompts = read_prompts(DATA / "more_prompts.txt")[: None if most is None else max(0, most - asked_first)][
        lines
    ]
    if not prompts:
        raise NothingToSteer(f"With trials={most}, no prompt is left for look {look}.")
    return prompts


def look_settings(look: int, prompts: str | Sequence[Any], *asked: object) -> dict[str, Any]:
    """What a log records so that the report can join its looks. `asked` is whatever else chooses the trials."""
    if type(look) is not int or look not in (1, *LATER_LOOKS):
        raise SteeringError(f"look is {look!r}. Allowed: 1, 2 or 3.")
    if isinstance(prompts, str) and prompts in PROMPT_SETS:
        return {"looks_of": digest(prompts, *asked)} | ({"look": look} if look > 1 else {})
    if look > 1:
        raise NothingToSteer(
            "Later looks add built-in prompts, which cannot speak for your own. Add to your file."
        )
    return {}


def read_answers(path: Path) -> dict[str, str]:
    """A file's questions, each with its answer. The kinds take turns, so that the first few are a fair sample."""
    listed = [
        (number / len(family["facts"]), family["ask"].format(subject), answer)
        for family in read_texts(path)
        for number, (subject, answer) in enumerate(family["facts"].items())
    ]
    return {question: answer for _, question, answer in sorted(listed, key=lambda each: each[0])}


def facts() -> list[Fact]:
    """All facts, in a fixed order that mixes their kinds."""
    found = [
        Fact(
            family["ask"].format(subject=subject),
            right,
            wrong,
            family["check"].format(subject=subject, answer=right),
            family["check"].format(subject=subject, answer=wrong),
        )
        for family in read_texts(DATA / "facts.yaml")
        for subject, right, wrong in family["facts"]
    ]
    random.Random(0).shuffle(found)
    return found
