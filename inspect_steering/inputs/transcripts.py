"""Users' own conversations, from an Inspect log or a chat file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.log import EvalSample
from inspect_ai.model import ChatMessage
from inspect_ai.tool import ToolInfo
from pydantic import TypeAdapter, ValidationError

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file
from inspect_steering.formats.logs import is_log, open_log
from inspect_steering.formats.replies import with_prefills_joined
from inspect_steering.inputs.chats import as_messages, as_tools
from inspect_steering.inputs.fields import SYSTEM_KEYS, require_understood, system_turns, with_plain_keys
from inspect_steering.inputs.lists import read_entries

MESSAGES = TypeAdapter(list[ChatMessage])
LIST_KEYS = ("messages", "conversations", "conversation")
MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id", "function", "error"}

Message = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    """Inspect's messages and the tools that were on offer, as JSON."""

    messages: list[Message]
    tools: list[dict[str, Any]] = field(default_factory=list)

    def until(self, turn: int) -> "Conversation | None":
        """Cut the conversation after a reply and its tool results. None if there is no such reply.

        `turn` counts the assistant's replies from 1, or from the end if negative.
        """
        if len(replies := self.replies) < abs(turn):
            return None
        end = last = replies[turn - (turn > 0)]
        while end + 1 < len(self.messages) and self.messages[end + 1]["role"] == "tool":
            end += 1
        messages = self.messages[: end + 1]
        if end == last:
            # No template takes a question after a call that has no result.
            messages[last] = {key: value for key, value in messages[last].items() if key != "tool_calls"}
        return Conversation(messages, self.tools)

    @property
    def replies(self) -> list[int]:
        """The numbers of the assistant's messages."""
        return [at for at, each in enumerate(self.messages) if each["role"] == "assistant"]

    @property
    def is_text(self) -> bool:
        parts = (
            part for each in self.messages if isinstance(each["content"], list) for part in each["content"]
        )
        return all(part["type"] in ("text", "reasoning") for part in parts)


def read_conversations(path: str | Path) -> list[Conversation]:
    file = existing_file(path)
    if is_log(file):
        log = open_log(file, resolve_attachments=True)
        return [_from_sample(sample, log.eval.model) for sample in log.samples or []]
    if file.suffix.lower() not in (".jsonl", ".json"):
        raise SteeringError(
            f"Cannot read conversations from {path}. Allowed: an Inspect log, .jsonl or .json."
        )
    entries = read_entries(path, ["messages"], _entry, as_text=False)
    lone = [entry[1] for entry in entries if isinstance(entry, tuple)]
    if lone and len(lone) < len(entries):
        raise SteeringError(
            f"{path} has both conversations and single messages. Put each conversation on a line."
        )
    return [_conversation(lone, [], str(path))] if lone else entries


def _from_sample(sample: EvalSample, model: str) -> Conversation:
    calls = [
        event
        for event in sample.events
        if isinstance(event, ModelEvent) and event.model == model and event.origin in (None, "agent")
    ]
    tools = next((call.tools for call in reversed(calls) if call.tools), [])
    return _as_json(with_prefills_joined(sample.messages), tools)


def _as_json(messages: list[ChatMessage], tools: list[ToolInfo]) -> Conversation:
    return Conversation(
        [each.model_dump(mode="json", include=MESSAGE_FIELDS, exclude_none=True) for each in messages],
        [
            each.model_dump(mode="json", include={"name", "description", "parameters"}, exclude_none=True)
            for each in tools
        ],
    )


def _entry(entry: Any, number: int) -> Any:
    """Convert one entry to a conversation, or to (number, message) if it is a single message."""
    fields = with_plain_keys(entry) if isinstance(entry, dict) else {"messages": entry}
    if "role" in fields:
        return number, entry
    source = f"entry {number}"
    if not (key := next((key for key in LIST_KEYS if isinstance(fields.get(key), list)), None)):
        raise SteeringError(f"{source} has no list of `messages`")
    tools_key = "tools" if fields.get("tools") else "functions"
    require_understood(fields, (key, tools_key, *SYSTEM_KEYS, "tool_choice", "user"), source)
    return _conversation([*system_turns(fields), *fields[key]], fields.get(tools_key) or [], source)


def _conversation(messages: list[Any], tools: Any, source: str) -> Conversation:
    try:
        return _as_json(
            MESSAGES.validate_python([each for message in messages for each in as_messages(message, source)]),
            list(map(ToolInfo.model_validate, as_tools(tools))),
        )
    except (ValidationError, AttributeError, KeyError, TypeError, json.JSONDecodeError):
        raise SteeringError(
            f"{source} is not in the chat format: each message needs a `role` (system, user, assistant or tool) and "
            "`content`, and each tool and tool call needs a `name`"
        ) from None
