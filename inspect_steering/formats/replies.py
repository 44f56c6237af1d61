"""Reading what a steered reply carries beside its text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from inspect_ai.event import Event, ModelEvent
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ContentReasoning, ContentText, ModelOutput

from inspect_steering.errors import SteeringError
from inspect_steering.files.storage import check_format
from inspect_steering.formats.protocol import (
    READINGS_KEY,
    RECEIPT_KEY,
    TOO_LONG_KEY,
    Readings,
    Receipt,
    unpack_features,
)

if TYPE_CHECKING:
    import numpy as np


def was_too_long(output: ModelOutput) -> bool:
    """Whether the prompt did not fit in the context, so that nothing ran."""
    return bool((output.metadata or {}).get(TOO_LONG_KEY))


def receipt_of(output: ModelOutput) -> Receipt:
    stored = (output.metadata or {}).get(RECEIPT_KEY)
    if stored is None:
        raise SteeringError(
            "The reply has no record of what was injected, so it cannot be scored. Use a steered/ model."
        )
    check_format(stored, "This reply's receipt")
    return Receipt.model_validate(stored)


def receipt_in(event: Event | None) -> Receipt:
    """An empty one for any event but a `steered/` model's reply."""
    if isinstance(event, ModelEvent) and RECEIPT_KEY in (event.output.metadata or {}):
        return receipt_of(event.output)
    return Receipt(injected=False, applied=[])


def with_prefills_joined(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Inspect keeps the start that a reply was given, and the model's continuation of it, as two messages."""
    joined: list[ChatMessage] = []
    for message in messages:
        start = joined[-1] if joined else None
        is_continued = isinstance(start, ChatMessageAssistant) and not start.tool_calls
        if start and is_continued and message.role == "assistant" and message.source == "generate":
            thoughts = [
                part
                for each in (joined.pop(), message)
                for part in each.content
                if isinstance(part, ContentReasoning)
            ]
            text = start.text + message.text
            message = message.model_copy(
                update={"content": [*thoughts, ContentText(text=text)] if thoughts else text}
            )
        joined.append(message)
    return joined


def readings_of(output: ModelOutput) -> Readings:
    return Readings.model_validate((output.metadata or {}).get(READINGS_KEY, {}))


def features_of(output: ModelOutput) -> "np.ndarray":
    """The residual stream that `Readouts(features=...)` asked for, as float32 of shape [hidden]."""
    if (packed := readings_of(output).features) is None:
        raise SteeringError("This reply has no features. Ask for them with Readouts(features=BLOCK).")
    return unpack_features(packed).copy()
