"""What passes between a solver and the provider: the call, a `Receipt` of what was injected, and readings."""

import base64
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field, model_validator

from inspect_steering.files.paths import digest, existing_file, file_digest
from inspect_steering.files.settings import Settings, validated
from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.injection import Injection

if TYPE_CHECKING:
    import numpy as np
    from inspect_ai.model import Model


CALL_KEY = "steering"
TEMPLATE_KEY = "chat_template_kwargs"
RECEIPT_KEY = "injection"
READINGS_KEY = "readouts"
SAMPLING_KEY = "sampling"
WEIGHTS_KEY = "weights"
UNANSWERED_KEY = "ended_in_reasoning"
TOO_LONG_KEY = "prompt_too_long"
# Calls in flight at once, and so the largest batch that a task can make.
MAX_CONNECTIONS = 512
# The room that a model gets for a report. Nearly every reply ends, or loops, well before it.
REPLY_TOKENS = 1024
# The room that a reasoning model gets before that.
REASONING_TOKENS = 2048
# The most token indices that a logged receipt lists one by one, over all its layers.
MAX_LISTED_TOKENS = 1024

YES = ("Yes", "yes")
NO = ("No", "no")


class Probe(Settings):
    """A direction to read at a block's output. `version` is the hash of its file."""

    vectors: str
    layer: int | None = None
    version: str

    @classmethod
    def of(cls, vectors: str | Path, layer: int | None = None) -> Self:
        file = existing_file(vectors)
        return validated(
            cls, {"vectors": str(file), "layer": layer, "version": file_digest(file)}, "the probe"
        )

    @property
    def key(self) -> str:
        return digest(self.version, self.layer)


# The probes that are read on each of the audited model's replies, as it writes them.
PROBES: ContextVar[tuple[Probe, ...]] = ContextVar("probes", default=())


@contextmanager
def reading(probes: Sequence[Probe]) -> Iterator[None]:
    earlier = PROBES.set(tuple(probes))
    try:
        yield
    finally:
        PROBES.reset(earlier)


class WrittenReply(Settings):
    text: str
    reasoning: str
    calls: list[tuple[str, dict[str, Any]]]


def calls_as_json(calls: Sequence[tuple[str, dict[str, Any]]]) -> str:
    """Tool calls as text, for a model that has no format of its own for them."""
    return "\n".join(
        json.dumps({"name": name, "arguments": given}, ensure_ascii=False) for name, given in calls
    )


class Rereading(Settings):
    """Asks for a call's text to be read by its probe, and not continued.

    Attributes:
        reply: The reply that the call got. Positions are those of the call, which did not have it.
        messages: How many of the last messages to report on. None is every token of the prompt.
        token: The first token to report on, where an earlier window ended.
        is_turn: The call had the model's `instruction`.
    """

    reply: WrittenReply | None = None
    messages: int | None = None
    token: int = 0
    is_turn: bool = True


class Readouts(Settings):
    """What a call wants back beside the reply.

    Attributes:
        continuations: Texts whose log-probability as the start of the reply is wanted.
        divergence: The next token's KL divergence from the same call with no injection.
        features: The last prompt token's residual stream at this block; given an injection, at the
            block halfway from that injection's highest to the top. `features_of` gives it as an array.
        fluency: The reply's mean log-probability under the same model with no injection.
        drift: How far an adapter is from its base, along the base's own greedy reply.
        probes: Directions to project each token of the reply on, as `scorers.projection` does.
    """

    continuations: tuple[str, ...] = ()
    divergence: bool = False
    features: int | Injection | None = None
    fluency: bool = False
    drift: bool = False
    probes: tuple[Probe, ...] = ()


class Call(Settings):
    """The steering of one `generate` call, as it travels in `extra_body`."""

    injections: tuple[Injection, ...] = ()
    readouts: Readouts = Readouts()
    # Answer as the base would, with the adapter off.
    use_base: bool = False
    stop_loops: bool = False
    # Inspect's cache key sees a vector file's path alone, so its content's hash rides along.
    file_hashes: tuple[str, ...] = ()
    rereading: Rereading | None = None


@dataclass(frozen=True)
class SampleSteering:
    """While this is set, `answerer` takes each turn of `audited`, with `call`. So any solver can be steered."""

    audited: "Model"
    answerer: "Model"
    call: Call


SAMPLE_STEERING: ContextVar[SampleSteering | None] = ContextVar("sample_steering", default=None)


class LayerReceipt(BaseModel):
    """What was measured at one block. `norm_added` and `residual_norm` are means over `token_indices`.

    Attributes:
        largest_norm_added: The largest edit, which was made at token `largest_at`.
    """

    layer: int
    token_indices: list[int] = Field(default=[], repr=False)
    norm_added: float
    residual_norm: float
    vector_hash: str
    largest_norm_added: float | None = None
    largest_at: int | None = None


class Dose(BaseModel):
    """The edits at the injection's middle layer, as the strength that each `scale` would need for their mean size.

    The first token is left out, unless it is the only one.
    """

    layer: int
    relative: float
    absolute: float
    raw: float
    mean_norm: float


class Applied(BaseModel):
    """One injection's part of a receipt. It has no `layers` if no token matched its position.

    Attributes:
        token_spans: The edited tokens, as runs from one index up to another.
        notes: What a reader must know to trust it.
    """

    injection: Injection
    layers: list[LayerReceipt]
    token_spans: list[tuple[int, int]] | None = None
    dose: Dose | None = None
    notes: list[str] | None = None

    @model_validator(mode="after")
    def _with_indices(self) -> Self:
        if self.token_spans and not all(at.token_indices for at in self.layers):
            indices = [index for span in self.token_spans for index in range(*span)]
            for at in self.layers:
                at.token_indices = indices
        return self

    @property
    def has_changed(self) -> bool:
        return any(at.norm_added > 0 for at in self.layers)

    @property
    def has_steered(self) -> bool:
        """A cap that was never reached has done its job. An addition that was lost to rounding has not."""
        adds = self.injection.op == "add" and self.injection.strength != 0
        return self.has_changed if adds else bool(self.layers)


class Receipt(BaseModel):
    """What was really done to the residual stream in one call. `applied` is empty for a clean trial."""

    format_version: int = FORMAT_VERSION
    injected: bool
    applied: list[Applied]

    @property
    def is_finite(self) -> bool:
        return all(math.isfinite(at.norm_added) for entry in self.applied for at in entry.layers)

    @property
    def has_steered(self) -> bool:
        return self.injected or (bool(self.applied) and all(entry.has_steered for entry in self.applied))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for entry in self.applied for note in entry.notes or ()))

    def as_json(self) -> dict[str, Any]:
        """For a log. A long one leaves out `token_indices`, which come back from `token_spans` when it is read."""
        is_long = (
            sum(len(at.token_indices) for entry in self.applied for at in entry.layers) > MAX_LISTED_TOKENS
        )
        indices = {"applied": {"__all__": {"layers": {"__all__": {"token_indices"}}}}}
        return self.model_dump(mode="json", exclude_none=True, exclude=indices if is_long else None)


class Projection(BaseModel):
    """For each token, block `layer`'s output times a probe's unit vector."""

    layer: int
    scores: list[float]


class Passage(BaseModel):
    """What a `Rereading` reports on: `tokens` from index `start` of `total`. `spans` are its messages and reply."""

    tokens: list[str]
    start: int
    total: int
    spans: list[tuple[int, int]]


class Readings(BaseModel):
    """The answers to `Readouts`. Log-probabilities and divergences are in nats."""

    continuations: dict[str, float] | None = None
    divergence: float | None = None
    features: str | None = None
    features_layer: int | None = None
    fluency: float | None = None
    drift: float | None = None
    same_next_token: float | None = None
    # By each probe's `key`.
    projections: dict[str, Projection] | None = None
    passage: Passage | None = None

    @property
    def is_finite(self) -> bool:
        return math.isfinite(sum((self.continuations or {}).values(), self.divergence or 0.0))


def pack_features(features: "np.ndarray") -> str:
    return base64.b64encode(features.astype("<f4").tobytes()).decode()


def unpack_features(packed: str) -> "np.ndarray":
    import numpy as np

    return np.frombuffer(base64.b64decode(packed), "<f4")


class Steerable(ABC):
    """A model provider that reads `Call` and answers with a `Receipt`."""

    # It was given an injection of its own, as by `-M injection`.
    steers_every_turn = False

    @abstractmethod
    def check(self, injections: Sequence[Injection]) -> None:
        """Raise `SteeringError` if the model or any of these injections is unusable."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What a log needs for repeating the run: the fields of `records.ModelInfo`, as JSON."""

    @abstractmethod
    def trained_on(self, concept: str) -> bool | None:
        """Whether the adapter's card lists this concept or an inflection of it. None without a card."""
