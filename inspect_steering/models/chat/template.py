"""Rendering a conversation with a chat template, so that no message is lost."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from transformers import PreTrainedTokenizerBase

from inspect_steering.errors import SteeringError

Message = dict[str, Any]

PLAIN_TEMPLATE = (
    "{% for message in messages %}{{ message.role | capitalize }}: {{ message.content }}\n\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
# Templates that write today's date get this one, so that prompts and vectors are the same on every day.
DATE = datetime(2025, 1, 1)
_DATE_CODES = {f"%{code}": DATE.strftime(f"%{code}") for code in "aAbBdHIjmMpSyY"} | {
    "%-d": str(DATE.day),
    "%-m": str(DATE.month),
    "%F": f"{DATE:%Y-%m-%d}",
}
# Transformers gives templates a function of this name, and takes no other in its place.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f" | replace({code!r}, {value!r})" for code, value in _DATE_CODES.items())
    + " }}{% endmacro %}{{ '' }}"
)


def user_turn(text: str) -> list[Message]:
    return [{"role": "user", "content": text}]


class Template:
    """A chat template with its options. A model that has none gets `User: ... Assistant:`.

    Args:
        source: The template's text, or the name of one of the tokenizer's, in place of its default.
        options: Variables for the template, such as `enable_thinking`.
    """

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, source: str | None, options: Mapping[str, Any]
    ) -> None:
        self._tokenizer: Any = tokenizer
        self.options = dict(options)
        own = tokenizer.chat_template
        self.is_plain = source is None and own is None
        self._source = PLAIN_TEMPLATE if self.is_plain else source
        named = own if isinstance(own, dict) else {}
        if source is not None and source not in named and "{" not in source:
            raise SteeringError(f"chat_template is {source!r:.80}, which is no file and no Jinja template.")
        self._text = named.get(source, self._source) or ("".join(named.values()) if named else str(own))
        self._fitting_repair = lru_cache(maxsize=256)(self._find_repair)
        # Templates of multimodal models may take a message's text only as a list of parts.
        self._takes_parts = False
        self._takes_parts = "Hello" not in self.attempt(user_turn("Hello"))
        if "Hello" not in self.render(user_turn("Hello")):
            raise SteeringError(
                "The chat template leaves out the user's message. Give another with -M chat_template=FILE."
            )

    def mentions(self, text: str) -> bool:
        return text in self._text

    def render(
        self, turns: Sequence[Message], tools: Sequence[Message] = (), opened: bool = True, **options: Any
    ) -> str:
        """Render the turns. With `opened`, the text ends where the assistant's reply starts."""
        if self._takes_parts:
            turns = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in turns]
        try:
            source = self._tokenizer.get_chat_template(self._source, list(tools) or None)
            text = self._tokenizer.apply_chat_template(
                list(turns),
                tools=list(tools) or None,
                chat_template=_FIXED_CLOCK + source if "strftime_now" in source else source,
                add_generation_prompt=opened,
                tokenize=False,
                **self.options | options,
            )
        except Exception as error:
            # A template is a program, and can fail in any way.
            raise SteeringError(f"The chat template refused this conversation: {error}") from error
        return str(text)

    def attempt(
        self, turns: Sequence[Message], tools: Sequence[Message] = (), opened: bool = True, **options: Any
    ) -> str:
        """Like `render`, but returns "" if the template refuses the conversation."""
        try:
            return self.render(turns, tools, opened, **options)
        except SteeringError:
            return ""

    def fitted(self, turns: Sequence[Message]) -> tuple[list[Message], list[str]]:
        """Rearrange the turns as little as needed for the template to keep them all. Also returns notes."""
        shape = tuple(
            (turn["role"], len(turn.get("tool_calls") or ()), bool(turn["content"])) for turn in turns
        )
        repair, notes = self._fitting_repair(shape)
        return repair(turns), notes

    def _find_repair(self, shape: tuple[tuple[str, int, bool], ...]) -> tuple["Repair", list[str]]:
        marked = [_marked(number, role, calls) for number, (role, calls, _) in enumerate(shape)]
        texts = {turn["content"] for turn in marked if "tool_calls" not in turn}
        calls = {call["function"]["name"] for turn in marked for call in turn.get("tool_calls", ())}
        beside = {
            turn["content"]
            for turn, (_, count, has_text) in zip(marked, shape, strict=True)
            if count and has_text
        }
        for needed in dict.fromkeys([frozenset(texts | calls), frozenset(texts)]):
            for repair, note in REPAIRS:
                if needed <= (shown := set(_MARK.findall(self.attempt(repair(marked))))):
                    notes = [note] if note else []
                    if (calls | beside) - shown:
                        notes.append("the template leaves out earlier tool calls, or text beside them")
                    return repair, notes
        first_lost = min(texts - set(_MARK.findall(self.render(marked))))
        role = next(turn["role"] for turn in marked if turn["content"] == first_lost)
        raise SteeringError(
            f"The chat template leaves out a `{role}` message. Give another with -M chat_template=FILE."
        )


_MARK = re.compile(r"Mark[\d_]+x")


def _marked(number: int, role: str, calls: int) -> Message:
    turn: Message = {"role": role, "content": f"Mark{number}x"}
    if calls:
        turn["tool_calls"] = [
            {
                "id": "abc123def",
                "type": "function",
                "function": {"name": f"Mark{number}_{each}x", "arguments": {}},
            }
            for each in range(calls)
        ]
    return turn | ({"name": "f", "tool_call_id": "abc123def"} if role == "tool" else {})


def _one_call_a_turn(turns: Sequence[Message]) -> list[Message]:
    """Give each tool call a turn of its own, followed by its result. Results come in the calls' order."""
    parted: list[Message] = []
    later: list[Message] = []
    for turn in turns:
        if calls := turn.get("tool_calls"):
            turn, later = turn | {"tool_calls": calls[:1]}, calls[1:]
        parted.append(turn)
        if turn["role"] == "tool" and later:
            parted.append({"role": "assistant", "content": "", "tool_calls": [later.pop(0)]})
    return parted


def _joined(turns: Sequence[Message]) -> list[Message]:
    """Merge consecutive turns of the same role, except tool calls and results."""
    joined: list[Message] = []
    for turn in turns:
        last = joined[-1] if joined else {}
        if last.get("role") == turn["role"] != "tool" and "tool_calls" not in last | turn:
            joined[-1] = last | {"content": f"{last['content']}\n\n{turn['content']}"}
        else:
            joined.append(turn)
    return joined


def _system_as_user(turns: Sequence[Message], first_kept: bool) -> list[Message]:
    joined = _joined(turns)
    moved = (turn | {"role": "user"} if turn["role"] == "system" else turn for turn in joined[first_kept:])
    return _joined([*joined[:first_kept], *moved])


Repair = Callable[[Sequence[Message]], list[Message]]
REPAIRS: list[tuple[Repair, str | None]] = [
    (list, None),
    (_one_call_a_turn, "the template takes one tool call a turn: each got a turn of its own"),
    (_joined, "the template takes no two turns of one role in a row: they were joined"),
    (
        lambda turns: _system_as_user(turns, first_kept=True),
        "the template takes system text only at the start: later system text was folded into a user turn",
    ),
    (
        lambda turns: _system_as_user(turns, first_kept=False),
        "the template has no system role: system text was folded into the user turn",
    ),
]
