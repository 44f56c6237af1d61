"""Between Inspect's messages and tools, and those of a chat template."""

import json
import re
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from inspect_ai.model import ChatMessage, ChatMessageAssistant, Content, ContentReasoning, ContentText
from inspect_ai.tool import ToolCall, ToolChoice, ToolFunction, ToolInfo

from inspect_steering.errors import SteeringError
from inspect_steering.reasoning import split_reasoning

_TAGGED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|$)", re.DOTALL)
_BARE_CALL = re.compile(
    r"\s*(?:\[TOOL_CALLS\]|<\|python_tag\|>|```(?:json|tool_call)?)?\s*([\[{].*[\]}])\s*(?:```)?\s*",
    re.DOTALL,
)


def to_template_messages(messages: Sequence[ChatMessage]) -> list[dict[str, Any]]:
    return [_message(message) for message in messages]


def _message(message: ChatMessage) -> dict[str, Any]:
    for part in () if isinstance(message.content, str) else message.content:
        if part.type not in ("text", "reasoning"):
            raise SteeringError(
                f"steered/ models take text only, and this message holds {part.type} content."
            )
    turn: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "assistant" and message.tool_calls:
        turn["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function, "arguments": call.arguments},
            }
            for call in message.tool_calls
        ]
    if message.role == "tool":
        content = f"Error: {message.error.message}" if message.error else message.text
        turn |= {"content": content, "name": message.function, "tool_call_id": message.tool_call_id}
    return turn


def to_template_tools(tools: Sequence[ToolInfo], choice: ToolChoice) -> list[dict[str, Any]]:
    offered = [tool for tool in tools if not isinstance(choice, ToolFunction) or tool.name == choice.name]
    fields = {"name", "description", "parameters"}
    return [
        {"type": "function", "function": tool.model_dump(include=fields, exclude_none=True)}
        for tool in ([] if choice == "none" else offered)
    ]


def assistant_message(text: str, model: str, has_tools: bool) -> ChatMessageAssistant:
    """A reply, with its reasoning and its tool calls set apart."""
    reasoning, answer = split_reasoning(text)
    calls: list[ToolCall] = []
    if has_tools:
        answer, calls = _take_tool_calls(answer)
    content: str | list[Content] = answer
    if reasoning:
        content = [ContentReasoning(reasoning=reasoning), ContentText(text=answer)]
    return ChatMessageAssistant(content=content, tool_calls=calls or None, model=model, source="generate")


def _take_tool_calls(text: str) -> tuple[str, list[ToolCall]]:
    if tagged := _TAGGED_CALL.findall(text):
        return _TAGGED_CALL.sub("", text).strip(), [call for payload in tagged for call in _calls(payload)]
    bare = _BARE_CALL.fullmatch(text)
    calls = _calls(bare[1]) if bare else []
    # Untagged JSON that is no call is an ordinary answer.
    return ("", calls) if calls and not any(call.parse_error for call in calls) else (text, [])


def _calls(payload: str) -> list[ToolCall]:
    try:
        content = json.loads(payload)
        return [_call(entry) for entry in (content if isinstance(content, list) else [content])]
    except (ValueError, KeyError, TypeError, AttributeError):
        problem = 'A tool call must be JSON such as {"name": "...", "arguments": {...}}.'
        return [ToolCall(uuid4().hex[:9], "unknown", {}, parse_error=problem)]


def _call(entry: dict[str, Any]) -> ToolCall:
    arguments = entry["arguments"] if "arguments" in entry else entry["parameters"]
    # Mistral's templates insist on ids of nine characters.
    return ToolCall(
        uuid4().hex[:9],
        entry["name"],
        dict(json.loads(arguments) if isinstance(arguments, str) else arguments),
    )
