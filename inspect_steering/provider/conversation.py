"""Converting messages and tools between Inspect's form and a chat template's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from inspect_ai.model import ChatMessage, ChatMessageAssistant, Content, ContentReasoning, ContentText
from inspect_ai.tool import ToolCall, ToolChoice, ToolFunction, ToolInfo

from inspect_steering.errors import SteeringError
from inspect_steering.formats.replies import with_prefills_joined

if TYPE_CHECKING:
    from inspect_steering.models.chat.reading import ReadReply


def to_template_messages(messages: Sequence[ChatMessage]) -> list[dict[str, Any]]:
    return [_message(message) for message in with_prefills_joined(messages)]


def with_instruction(messages: list[dict[str, Any]], text: str) -> list[dict[str, Any]]:
    """Append `text` to the system message, or add it as one if there is none."""
    if not text:
        return messages
    if messages and messages[0]["role"] == "system":
        return [messages[0] | {"content": f"{messages[0]['content']}\n\n{text}"}, *messages[1:]]
    return [{"role": "system", "content": text}, *messages]


def _message(message: ChatMessage) -> dict[str, Any]:
    for part in () if isinstance(message.content, str) else message.content:
        if part.type not in ("text", "reasoning"):
            raise SteeringError(
                f"steered/ models take text only, and this message holds {part.type} content."
            )
    turn: dict[str, Any] = {"role": message.role, "content": message.text}
    if thoughts := [part.reasoning for part in message.content if isinstance(part, ContentReasoning)]:
        turn["reasoning"] = "\n".join(thoughts)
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


def assistant_message(reply: "ReadReply", model: str) -> ChatMessageAssistant:
    content: str | list[Content] = reply.answer
    if reply.reasoning:
        content = [ContentReasoning(reasoning=reply.reasoning), ContentText(text=reply.answer)]
    calls = [ToolCall(_call_id(), name, arguments) for name, arguments in reply.calls or []]
    if reply.calls is None:
        problem = "The tool call is malformed or was cut off."
        calls = [ToolCall(_call_id(), "unknown", {}, parse_error=problem)]
    return ChatMessageAssistant(content=content, tool_calls=calls or None, model=model, source="generate")


def _call_id() -> str:
    """A new tool call's id. Mistral's templates require nine characters."""
    return uuid4().hex[:9]
