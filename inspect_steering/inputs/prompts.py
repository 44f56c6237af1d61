"""Prompts as people write them: a question, a question with system text, or a whole conversation."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import require_unicode
from inspect_steering.inputs.fields import (
    SYSTEM_KEYS,
    checked_text,
    require_understood,
    system_turns,
    tidy,
    with_plain_keys,
)
from inspect_steering.inputs.lists import as_record, read_entries

ROLES = ("system", "user", "assistant")
# Fields that hold a dataset's expected answer. They are ignored.
_ANSWER_KEYS = ("answer", "response", "completion", "output", "target", "expected")

# A conversation is a list of messages, each with `role` and `content`.
Prompt = str | list[dict[str, str]]


def read_prompts(path: str | Path) -> list[Prompt]:
    return _gathered(read_entries(path, ["prompt"], _prompt), str(path))


def read_questions(path: str | Path) -> list[str]:
    """Read prompts for training. They must be single questions, as training adds its own context."""
    prompts = read_prompts(path)
    if not all(isinstance(prompt, str) for prompt in prompts):
        raise SteeringError(f"{path} has system text or conversations. Training takes single questions.")
    return list(map(str, prompts))


def given_prompts(given: Sequence[Any]) -> list[Prompt]:
    """The distinct prompts of a list. A list of messages alone is one conversation."""
    try:
        found = (_prompt(_plain(entry), number) for number, entry in enumerate(given, 1))
        prompts = _gathered(list(filter(None, found)), "it")
    except SteeringError as error:
        raise SteeringError(f"`prompts`: {error}.") from None
    return list({repr(prompt): prompt for prompt in prompts}.values())


def _plain(entry: Any) -> Any:
    """Convert Inspect's messages to dicts, and numbers (which `-T` makes of digits) to text."""
    if isinstance(entry, list | tuple):
        return [_plain(each) for each in entry]
    if isinstance(entry, dict):
        return {
            key: _plain(value) if isinstance(value, list | tuple) else value for key, value in entry.items()
        }
    return {"role": entry.role, "content": entry.text} if hasattr(entry, "role") else str(entry)


def _prompt(entry: Any, number: int) -> Any:
    """Convert one entry to a prompt, to None if it is blank, or to a dict if it is a single message."""
    if isinstance(entry, list):
        return _conversation(entry, f"entry {number}")
    cells = with_plain_keys(entry) if isinstance(entry, dict) else {"prompt": entry}
    if "role" in cells and "content" in cells and "prompt" not in cells:
        return cells | {"number": number}
    before, key = system_turns(cells), "prompt" if "prompt" in cells else "messages"
    if key in cells:
        require_understood(cells, (key, *SYSTEM_KEYS, *_ANSWER_KEYS), f"entry {number}")
    if isinstance(messages := unpacked(cells.get(key), f"entry {number}"), list):
        return _conversation([*before, *messages], f"entry {number}")
    record = as_record(cells, number, ["prompt"])
    if record and before:
        return _conversation([*before, {"role": "user", "content": record["prompt"]}], f"entry {number}")
    return record and record["prompt"]


def _gathered(prompts: list[Any], source: str) -> list[Prompt]:
    lone = [each for each in prompts if isinstance(each, dict)]
    if not lone:
        return prompts
    roles = [each["role"] for each in lone]
    if len(lone) < len(prompts) or roles.count("user") > roles.count("assistant") + 1:
        raise SteeringError(
            f"{source} has messages that could be one conversation or several prompts. Put each prompt's messages "
            "in a list of their own"
        )
    return [_conversation(lone, source)]


def _conversation(messages: list[Any], source: str) -> Prompt:
    turns = as_turns(messages, source)
    if not turns or turns[-1]["role"] != "user":
        raise SteeringError(f"{source} must end with the user's question")
    return turns if len(turns) > 1 else turns[0]["content"]


def as_turns(messages: str | list[Any], source: str = "the prompt") -> list[dict[str, str]]:
    """Validate and tidy a list of messages. A string becomes one user message."""
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    messages = [
        each | {"role": tidy(str(each.get("role"))).lower()} if isinstance(each, dict) else each
        for each in messages
    ]
    for each in messages:
        if not (
            isinstance(each, dict) and each.get("role") in ROLES and isinstance(each.get("content"), str)
        ):
            raise SteeringError(
                f"each message of {source} needs a `role` ({', '.join(ROLES)}) and text as `content`"
            )
        require_understood(each, ("role", "content"), f"a message of {source}")
    checked_text("".join(each["content"] for each in messages), source)
    return [{"role": each["role"], "content": tidy(each["content"])} for each in messages]


def unpacked(cell: Any, source: str) -> Any:
    """Parse a table cell that holds messages as JSON or a Python literal. Other cells stay as they are."""
    if not (
        isinstance(cell, str)
        and re.match(r"""\s*\[?\s*\{\s*["']+(role|content|from|value|messages)["']""", cell)
    ):
        return cell
    text = checked_text(cell, source)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, AttributeError):
            messages = parse(text)
            require_unicode(messages, source)
            return messages if isinstance(messages, list) else messages.get("messages", [messages])
    raise SteeringError(f"{source} starts like a list of messages, and is not valid JSON")
