"""One `generate` call on its way through the engine, in terms that need no Inspect."""

from dataclasses import dataclass
from typing import Any

from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.formats.protocol import Call, Passage
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Chat
from inspect_steering.vectors.receipts import Steered


@dataclass(frozen=True, eq=False)
class Job:
    """The inputs of one `generate` call.

    Attributes:
        base: The model that vectors are read from. It never has an adapter's chat template.
        must_call: The caller asked for a tool call; with `one_call`, for no more than one.
    """

    model_name: str
    base: ModelSpec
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
class PreparedJob:
    """A job that has been turned into tokens and edits."""

    job: Job
    chat: Chat
    request: Request
    steered: list[Steered]
    notes: tuple[str, ...]
    passage: Passage | None
