"""Prompts as people write them: a question, a question with system text, or a whole conversation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.files.lists import as_record, read_entries, tidy

ROLES = ("system", "user", "assistant")
SYSTEM_KEYS = ("system", "system_prompt", "system_message")

# A conversation is a list of messages, each with `role` and `content`.
Prompt = str | list[dict[str, str]]


def read_prompts(path: str | Path) -> list[Prompt]:
    return _gathered(read_entries(path, ["prompt"], _prompt), str(path))


def read_questions(path: str | Path) -> list[str]:
    """Prompts for training, which adds system text and earlier turns of its own."""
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
    """Inspect's messages as dicts, and numbers, which `-T` makes of digits, as text."""
    if isinstance(entry, list | tuple):
        return [_plain(each) for each in entry]
    if isinstance(entry, dict):
        return {
            key: _plain(value) if isinstance(value, list | tuple) else value for key, value in entry.items()
        }
    return {"role": entry.role, "content": entry.text} if hasattr(entry, "role") else str(entry)


def _prompt(entry: Any, number: int) -> Any:
    """A prompt, None for a blank, or a lone message with its number."""
    if isinstance(entry, list):
        return _conversation(entry, f"entry {number}")
    cells = (
        {tidy(key).lower().replace(" ", "_"): value for key, value in entry.items()}
        if isinstance(entry, dict)
        else {"prompt": entry}
    )
    if "role" in cells and "content" in cells and "prompt" not in cells:
        return cells | {"number": number}
    before = [
        {"role": "system", "content": cells[key]} for key in SYSTEM_KEYS if tidy(str(cells.get(key) or ""))
    ]
    if isinstance(messages := cells.get("prompt", cells.get("messages")), list):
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
    """Checked and tidied messages. A text is the user's."""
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
    return [{"role": each["role"], "content": tidy(each["content"])} for each in messages]
