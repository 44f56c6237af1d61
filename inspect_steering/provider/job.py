"""One `generate` call on its way through the engine, in terms that need no Inspect."""

from dataclasses import dataclass
from typing import Any

from inspect_steering.adapter import Adapter
from inspect_steering.chat.chat import Chat
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.protocol import Call
from inspect_steering.vectors.receipts import Steered


@dataclass(frozen=True, eq=False)
class Job:
    """What was asked for.

    Attributes:
        must_call: The caller asked for a tool call; with `one_call`, for no more than one.
    """

    model_name: str
    adapter: Adapter | None
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    call: Call
    decoding: Decoding
    template_options: dict[str, Any]
    must_call: bool
    one_call: bool
    notes: list[str]


@dataclass(frozen=True)
class Trial:
    """A job as tokens and edits."""

    job: Job
    chat: Chat
    request: Request
    steered: list[Steered]
    notes: tuple[str, ...]
