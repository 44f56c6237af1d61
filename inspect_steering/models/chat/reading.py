"""Taking a reply apart into its reasoning, its answer and its tool calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from inspect_steering.models.chat.layout import REASONING_KEYS, Layout, usual_marks
from inspect_steering.models.chat.template import Message
from inspect_steering.models.chat.tool_formats import ParsedCall
from inspect_steering.models.chat.tools import ToolUse


@dataclass(frozen=True)
class ReadReply:
    """A reply's parts.

    Attributes:
        calls: None if it made a tool call that cannot be read.
        is_unanswered: It ended inside its reasoning.
    """

    reasoning: str
    answer: str
    calls: list[ParsedCall] | None = field(default_factory=list)
    is_unanswered: bool = False


class ReasoningWatch:
    """Tracks, token by token, whether a reply is inside its reasoning."""

    # An opener that has not come within this many tokens is not coming.
    LONGEST_OPENING = 48

    def __init__(self, layout: Layout, decode: Callable[[Sequence[int]], str], in_reasoning: bool) -> None:
        self._layout, self._decode = layout, decode
        self._closer = layout.closer if in_reasoning else ""
        self._since = 0

    def is_reasoning(self, tokens: Sequence[int]) -> bool:
        """Whether the last token is reasoning. A closing tag is noticed only at its last token."""
        if self._closer:
            if self._closer not in self._decode(tokens[max(self._since, len(tokens) - len(self._closer)) :]):
                return True
            self._closer, self._since = "", len(tokens)
        elif len(tokens) - self._since <= self.LONGEST_OPENING:
            text = self._decode(tokens[self._since :])
            marks = self._layout if self._layout.opener else usual_marks(text)
            if marks.opening(text):
                self._closer, self._since = marks.closer, len(tokens)
        return False


def read_by_layout(
    layout: Layout, text: str, in_reasoning: bool, tool_use: ToolUse | None, tools: Sequence[Message]
) -> ReadReply:
    marks = layout if layout.opener else usual_marks(text)
    reasoning, rest, is_unanswered = marks.split(
        layout.opener * in_reasoning + text,
        tool_use.calls_at(text) if tool_use and not in_reasoning else None,
    )
    rest, calls = tool_use.take_calls(rest, tools) if tool_use else (rest, [])
    return ReadReply(reasoning, layout.answer(rest), calls, is_unanswered)


def read_by_tokenizer(tokenizer: Any, prompt: str, text: str, tools: Sequence[Message]) -> ReadReply | None:
    """Read a reply with the tokenizer's own `response_template`. None if that fails or finds no answer."""
    try:
        parsed = tokenizer.parse_response(text, prefix=prompt, tools=list(tools) or None)
        calls = [
            (each["function"]["name"], dict(each["function"].get("arguments") or {}))
            for each in parsed.get("tool_calls") or []
        ]
    except (ValueError, LookupError, TypeError):
        return None
    reasoning = next((parsed[key] for key in REASONING_KEYS if parsed.get(key)), "")
    answer = parsed.get("content") or ""
    if not (answer.strip() or calls) or (calls and not tools):
        return None
    return ReadReply(reasoning.strip(), answer.strip() if reasoning or calls else answer, calls)
