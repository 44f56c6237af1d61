"""Finding the format in which a template's model calls tools, and reading its calls."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.models.chat.layout import QUESTION, Layout, after_question
from inspect_steering.models.chat.template import Message, Template, user_turn
from inspect_steering.models.chat.tool_formats import TOOL_FORMATS, ParsedCall, Schemas, ToolFormat

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError)
_SAMPLE: ParsedCall = ("look_up", {"word": "7", "page": 12})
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
    """How one chat template's model writes tool calls.

    Attributes:
        format: None if only the tokenizer's own parser reads it.
        example: A call as the template writes it. Empty if the template leaves writing calls to us.
    """

    format: ToolFormat | None
    example: str = ""

    def calls_at(self, text: str) -> int | None:
        start = self.format and re.search(self.format.start, text)
        return start.start() if start else None

    def take_calls(self, text: str, tools: Sequence[Message]) -> tuple[str, list[ParsedCall] | None]:
        """The text around the calls, and the calls: None if there is one that cannot be read."""
        if not self.format or (at := self.calls_at(text)) is None:
            return text, []
        schemas = {
            each["function"]["name"]: each["function"].get("parameters", {}).get("properties", {})
            for each in tools
        }
        try:
            parts = list(self._parts(self.format, text, schemas))
        except _MALFORMED:
            parts = []
        calls, written = [each for each in parts if not isinstance(each, str)], text[at:]
        names_a_tool = any(re.search(rf'"name":\s*"{re.escape(name)}"', written) for name in schemas)
        if not (
            self.format.is_marked
            or names_a_tool
            or "<|python_tag|>" in written
            or any(each for _, each in calls)
        ):
            return text, []
        if calls and all(isinstance(name, str) for name, _ in calls):
            return "\n".join(filter(None, (each.strip() for each in parts if isinstance(each, str)))), calls
        return text[:at].strip(), None

    def _parts(self, form: ToolFormat, text: str, schemas: Schemas) -> Iterator[ParsedCall | str]:
        while (at := self.calls_at(text)) is not None:
            yield text[:at]
            parts, text = _next_calls(form, text[at:], schemas)
            for part in parts:
                if not isinstance(part, str):
                    yield part
                elif re.search(r"\w", words := re.sub(f"{form.start}|<[^<>\\s]*>|```\\w*", "", part)):
                    yield words.lstrip("], \n").rstrip("[, \n")
        yield text

    def with_calls_written(self, turn: Message) -> Message:
        if self.example or not (self.format and self.format.write) or "tool_calls" not in turn:
            return turn
        calls = [(each["function"]["name"], each["function"]["arguments"]) for each in turn["tool_calls"]]
        return {"role": turn["role"], "content": f"{turn['content']}\n{self.format.write(calls)}".strip()}


def _next_calls(form: ToolFormat, text: str, schemas: Schemas) -> tuple[list[ParsedCall | str], str]:
    """Read up to the first `end` tag that completes a call. Returns the parts read, and the rest.

    Later tags are tried in turn, since an argument may contain the tag.
    """
    for end in re.finditer(form.end, text) if form.end else ():
        with suppress(*_MALFORMED):
            parts = list(form.read(text[: end.end()], schemas))
            if not all(isinstance(each, str) for each in parts):
                return parts, text[end.end() :]
    parts = list(form.read(text, schemas))
    if all(isinstance(each, str) for each in parts):
        raise ValueError("no call")
    return parts, ""


def learn_tool_use(
    template: Template, layout: Layout, vocabulary: Collection[str], has_parser: bool
) -> ToolUse:
    """Find the format that can read a sample call written by the template. Raises if none can."""
    offered = template.render(user_turn(QUESTION), SAMPLE_TOOLS)
    if _SAMPLE[0] not in offered:
        raise SteeringError(
            "This model's chat template has no place for tools, so it cannot run a task that uses them. "
            "Give one that has with -M chat_template=FILE."
        )
    example = _sample_call(template, layout)
    for form in TOOL_FORMATS.values():
        use = ToolUse(form, example)
        if example and use.take_calls(example, SAMPLE_TOOLS)[1] == [_SAMPLE]:
            return use
        if not example and form.tag and (form.tag in offered or form.tag in vocabulary):
            return use
    if has_parser and example:
        return ToolUse(None, example)
    shown = f", which look like {example!r:.200}" if example else ""
    raise SteeringError(
        f"Cannot read this model's tool calls{shown}. They would be taken for plain text, so it cannot run "
        f"a task that uses tools. Supported formats: {', '.join(TOOL_FORMATS)}."
    )


def _sample_call(template: Template, layout: Layout) -> str:
    call: dict[str, Any] = {
        "id": "abc123def",
        "type": "function",
        "function": {"name": _SAMPLE[0], "arguments": _SAMPLE[1]},
    }
    turns = [*user_turn(QUESTION), {"role": "assistant", "content": "", "tool_calls": [call]}]
    prompt = after_question(template.render(turns[:1], SAMPLE_TOOLS))
    written = after_question(template.attempt(turns, SAMPLE_TOOLS, opened=False))
    reply = layout.split(written.removeprefix(prompt))[1]
    return reply if _SAMPLE[0] in reply else ""
