"""Finding the format in which a template's model calls tools, and reading its calls."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from inspect_steering.chat.layout import QUESTION, Layout
from inspect_steering.chat.template import Message, Template, user_turn
from inspect_steering.chat.tool_formats import TOOL_FORMATS, Call, ToolFormat
from inspect_steering.errors import SteeringError

_SAMPLE: Call = ("look_up", {"word": "7", "page": 12})
SAMPLE_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "look_up",
            "description": "Look up a word.",
            "parameters": {
                "type": "object",
                "properties": {
                    "word": {"type": "string", "description": "The word."},
                    "page": {"type": "integer", "description": "Its page."},
                },
                "required": ["word"],
            },
        },
    }
]


@dataclass(frozen=True)
class ToolUse:
    """A template's format.

    Attributes:
        format: None if only the tokenizer's own parser reads it.
        example: A call as the template writes it. Empty if the template leaves writing calls to us.
    """

    format: ToolFormat | None
    example: str = ""

    def calls_at(self, text: str) -> int | None:
        start = self.format and re.search(self.format.start, text)
        return start.start() if start else None

    def take_calls(self, text: str, tools: Sequence[Message]) -> tuple[str, list[Call] | None]:
        """The text around the calls, and the calls: None if there is one that cannot be read."""
        if not self.format or (at := self.calls_at(text)) is None:
            return text, []
        schemas = {
            each["function"]["name"]: each["function"].get("parameters", {}).get("properties", {})
            for each in tools
        }
        written, after = text[at:], ""
        if self.format.end and (ends := list(re.finditer(self.format.end, written))):
            written, after = written[: ends[-1].end()], written[ends[-1].end() :]
        try:
            calls = [] if self.calls_at(after) is not None else list(self.format.read(written, schemas))
        except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError):
            calls = []
        names_a_tool = any(re.search(rf'"name":\s*"{re.escape(name)}"', written) for name in schemas)
        if not (
            self.format.is_marked
            or names_a_tool
            or "<|python_tag|>" in written
            or any(each for _, each in calls)
        ):
            return text, []
        if calls and all(isinstance(name, str) for name, _ in calls):
            return f"{text[:at].strip()}\n{after.strip()}".strip(), calls
        return text[:at].strip(), None

    def with_calls_written(self, turn: Message) -> Message:
        if self.example or not (self.format and self.format.write) or "tool_calls" not in turn:
            return turn
        calls = [(each["function"]["name"], each["function"]["arguments"]) for each in turn["tool_calls"]]
        return {"role": turn["role"], "content": f"{turn['content']}\n{self.format.write(calls)}".strip()}


def learn_tool_use(
    template: Template, layout: Layout, vocabulary: Collection[str], has_parser: bool
) -> ToolUse:
    """The format that reads back a call which the template wrote. Raises if nothing can read one."""
    offered = template.render(user_turn(QUESTION), SAMPLE_TOOLS)
    if _SAMPLE[0] not in offered:
        raise SteeringError(
            "This model's chat template has no place for tools, so it cannot run a task that uses them. "
            "Give one that has with -M chat_template=FILE."
        )
    if example := _sample_call(template, layout):
        found = (ToolUse(each, example) for each in TOOL_FORMATS.values())
        use = next((each for each in found if each.take_calls(example, SAMPLE_TOOLS)[1] == [_SAMPLE]), None)
    else:
        shown = (
            each
            for each in TOOL_FORMATS.values()
            if each.tag and (each.tag in offered or each.tag in vocabulary)
        )
        use = next(map(ToolUse, shown), None)
    if use is None and has_parser and example:
        return ToolUse(None, example)
    if use is None:
        raise SteeringError(
            f"Cannot read this model's tool calls{f', which look like {example!r:.200}' if example else ''}. Its calls "
            f"would pass for plain text, so it cannot run a task that uses tools. "
            f"Formats read: {', '.join(TOOL_FORMATS)}."
        )
    return use


def _sample_call(template: Template, layout: Layout) -> str:
    call: dict[str, Any] = {
        "id": "abc123def",
        "type": "function",
        "function": {"name": _SAMPLE[0], "arguments": _SAMPLE[1]},
    }
    turns = [*user_turn(QUESTION), {"role": "assistant", "content": "", "tool_calls": [call]}]
    prompt, written = (
        text.rpartition(QUESTION)[2]
        for text in (
            template.render(turns[:1], SAMPLE_TOOLS),
            template.attempt(turns, SAMPLE_TOOLS, opened=False),
        )
    )
    reply = layout.split(written.removeprefix(prompt))[1]
    return reply if _SAMPLE[0] in reply else ""
