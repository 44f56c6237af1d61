"""The tasks' built-in prompts and questions. Training never sees them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.prompts import Prompt, given_prompts, read_prompts
from inspect_steering.files.settings import read_yaml

DATA = Path(__file__).parent / "data"
PROMPT_SETS = {"heldout": DATA / "prompts.txt", "fresh": DATA / "fresh.txt"}
MAX_PROMPT_CHARACTERS = 1_000_000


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
    if (longest := max(map(_characters, prompts))) > MAX_PROMPT_CHARACTERS:
        raise SteeringError(f"A prompt has {longest:,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}.")
    return prompts


def _characters(prompt: Prompt) -> int:
    return len(prompt) if isinstance(prompt, str) else sum(len(turn["content"]) for turn in prompt)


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
