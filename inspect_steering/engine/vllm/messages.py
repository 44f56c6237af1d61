"""What passes between our process, vLLM's server and its workers."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from inspect_steering.engine.rows import Edit

# A LoRA matrix is known by this many of its first values.
FINGERPRINT_COLUMNS = 4


@dataclass(frozen=True)
class Order:
    """One row for vLLM to run.

    Attributes:
        length: How many tokens it starts with.
        reasoning: As in `Row`.
        wanted: The positions whose states at `layers` are needed, and with `logits` their logits.
        suppressed: Tokens that it may never write, and `suppressed_at_first` not as its first.
    """

    length: int
    edits: tuple[Edit, ...] = ()
    reasoning: tuple[range, ...] = ()
    wanted: tuple[int, ...] = ()
    layers: tuple[int, ...] = ()
    logits: bool = False
    suppressed: tuple[int, ...] = ()
    suppressed_at_first: tuple[int, ...] = ()


class Submission(NamedTuple):
    """An order with what only vLLM's scheduler needs: its `SamplingParams`, and whether the adapter is on."""

    tokens: list[int]
    order: Order
    sampling: dict[str, Any]
    is_adapted: bool


class Sampled(NamedTuple):
    """A new token. If they were asked for, `logprobs` has its own and those of the likeliest tokens."""

    token: int
    logprobs: dict[int, float]


@dataclass
class Measured:
    """What one worker saw of a row.

    Attributes:
        edits: By each edit's number, its positions and their measures, for the blocks that this worker holds.
        states: By layer, as [wanted, hidden]. Of a block's workers only the first sends them, or `logits`.
    """

    edits: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    states: dict[int, Tensor] = field(default_factory=dict)
    logits: Tensor | None = None
    is_finite: bool = True


class Started(NamedTuple):
    """The version and settings that vLLM started with."""

    version: str
    device: str
    dtype: Any
    max_model_len: int


def detached(edit: Edit) -> Edit:
    """Copy an edit's vectors. A view would be pickled together with the whole tensor behind it."""
    return replace(edit, vector=edit.vector.clone(), along=None if edit.along is None else edit.along.clone())
