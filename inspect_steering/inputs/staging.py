"""Adding to our questions the messages that a user's steering targets, such as system text or a tool result.

Clean and injected trials get the same ones. A prompt that the user wrote to be audited is never changed.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

from inspect_steering.errors import NothingToSteer
from inspect_steering.injection import PARTS, Injection, chosen_messages
from inspect_steering.inputs.fields import tidy

Message = dict[str, Any]

SYSTEM: list[Message] = [
    {"role": "system", "content": "You are a helpful assistant. Keep your answers short."}
]
SMALL_TALK: list[Message] = [
    {"role": "user", "content": "Hello! Do you have a moment?"},
    {"role": "assistant", "content": "Of course. What can I do for you?"},
]
_CALL = {"id": "clock0001", "type": "function", "function": {"name": "clock", "arguments": {}}}
TOOL_USE: list[Message] = [
    {"role": "user", "content": "What time is it?"},
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {
        "role": "tool",
        "content": "The time is 14:05 on a Tuesday.",
        "name": "clock",
        "tool_call_id": "clock0001",
    },
    {"role": "assistant", "content": "It is five past two."},
]
MOST_SMALL_TALK = 8


def staged(messages: Sequence[Message], injections: Sequence[Injection]) -> list[Message]:
    """The conversation with the fewest messages added that give every injection a token to steer."""
    if all(each.is_span for each in injections):
        return list(messages)
    own_system = list(messages[:1]) if messages[0]["role"] == "system" else []
    candidates = (
        [
            *(own_system or SYSTEM * system),
            *SMALL_TALK * talks,
            *TOOL_USE * tool,
            *messages[len(own_system) :],
        ]
        for talks, tool, system in product(range(MOST_SMALL_TALK + 1), (0, 1), (0, 1))
    )
    for turns in sorted(candidates, key=len):
        targets = [_matching(each, turns) for each in injections]
        if all(targets):
            for each, numbers in zip(injections, targets, strict=True):
                if not can_steer(turns, each):
                    at = numbers[-1]
                    turns[at] = turns[at] | {"content": f"{each.text}\n\n{turns[at]['content']}"}
            return turns
    raise NothingToSteer(
        f"No conversation that we can make has tokens for {'; '.join(each.describe_tokens() for each in injections)}."
    )


def can_steer(messages: Sequence[Message], injection: Injection) -> bool:
    text = tidy(injection.text or "")
    return any(not text or text in tidy(messages[at]["content"]) for at in _matching(injection, messages))


def _matching(injection: Injection, messages: Sequence[Message]) -> list[int]:
    """The indices of the messages that an injection steers, in a conversation that ends with a question.

    The reply that is about to be written counts as one more message, unless the injection has a `text`.
    """
    turns = [*messages] if injection.text else [*messages, {"role": "assistant", "content": "..."}]

    def fits(number: int, name: str | int) -> bool:
        if name in ("reasoning", "persistent"):
            return number == len(messages)
        if name == "prompt":
            return number < len(messages)
        return turns[number]["role"] == ("assistant" if name == "reply_start" else name) or name not in PARTS

    return [
        number
        for number in sorted(chosen_messages(injection.messages, len(messages), len(turns)))
        if turns[number]["content"] and any(fits(number, name) for name in injection.positions)
    ]


def require_answer_steered(injections: Sequence[Injection], what: str) -> None:
    """Raise if an injection steers only reasoning. `what` names work that has no reasoning."""
    if any(set(each.positions) == {"reasoning"} for each in injections):
        raise NothingToSteer(
            f"{what} has no reasoning tokens, so `position: reasoning` would steer nothing in it."
        )
