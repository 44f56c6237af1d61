"""The engine's units of work: a row of tokens, and the edits made to its residual stream."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from torch import Tensor

from inspect_steering.files.paths import digest
from inspect_steering.injection import Op

# The end of a range that covers every token that the reply will add.
ENDLESS = 2**60
# For each edited token: the norm of the change, the state's norm before it, and its projection on the direction.
MEASURES = 3


def joined(runs: Iterable[range]) -> tuple[range, ...]:
    """Sort ranges, and merge those that touch or overlap."""
    found: list[range] = []
    for run in sorted(filter(None, runs), key=lambda run: run.start):
        if found and run.start <= found[-1].stop:
            found[-1] = range(found[-1].start, max(found[-1].stop, run.stop))
        else:
            found.append(run)
    return tuple(found)


def within(runs: Iterable[range], begin: int, end: int) -> list[range]:
    return [part for run in runs if (part := range(max(run.start, begin), min(run.stop, end)))]


@dataclass(frozen=True)
class Selection:
    """Ranges of a row's positions. With `reasoning`, also the reasoning tokens that its reply generates."""

    runs: tuple[range, ...]
    reasoning: bool = False

    @classmethod
    def span(cls, start: int, stop: int | None = None) -> "Selection":
        return cls((range(start, ENDLESS if stop is None else stop),))


@dataclass(frozen=True, eq=False)
class Edit:
    """One vector at one block's output, on some tokens.

    Attributes:
        level: The projection that `cap`, `floor` and `set` aim at.
        along: The direction whose projection decides the size of the change, if that is not `vector`.
        usual_norm: The norm by which a `relative` edit is scaled if the first token is an attention sink.
    """

    layer: int
    vector: Tensor
    tokens: Selection
    strength: float = 1.0
    scale: Literal["relative", "absolute", "raw"] = "relative"
    op: Op = "add"
    level: float = 0.0
    along: Tensor | None = None
    usual_norm: float = math.inf

    @cached_property
    def effect(self) -> str:
        """A hash that is equal for edits that do the same to a token, whichever tokens they are on."""
        vectors = (
            each.float().cpu().numpy().tobytes() for each in (self.vector, self.along) if each is not None
        )
        return digest(self.layer, self.strength, self.scale, self.op, self.level, *vectors)


@dataclass(eq=False)
class Row:
    """A token sequence that may grow.

    Attributes:
        reasoning: The generated tokens that are reasoning, if an edit asks for them.
        reused: How many of its first tokens were computed for another row, and not again.
    """

    tokens: list[int]
    edits: tuple[Edit, ...] = ()
    reasoning: tuple[range, ...] = ()
    reused: int = 0
    # [position, edit, measure]. No norm is negative, so -1 marks a token that has not been edited.
    _measures: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)

    def positions(self, edit: Edit, begin: int, end: int) -> list[range]:
        """The runs from `begin` up to `end` that the edit is on."""
        chosen = edit.tokens
        return within(joined(chosen.runs + self.reasoning) if chosen.reasoning else chosen.runs, begin, end)

    def measures(self) -> np.ndarray:
        """The table that a step writes its measures into, with room for every token so far."""
        if len(self._measures) < len(self.tokens):
            grown = np.full((len(self.tokens) * 5 // 4 + 16, len(self.edits), MEASURES), -1, np.float32)
            if len(self._measures):
                grown[: len(self._measures)] = self._measures
            self._measures = grown
        return self._measures

    def measured(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions at which the edit of this number was made, and their measures."""
        own = self.measures()[:, number]
        positions = np.flatnonzero(own[:, 1] != -1)
        return positions, own[positions]


# A row and the position of one of its tokens.
RowToken = tuple[Row, int]
# A row, and the positions from one up to another.
Span = tuple[Row, int, int]
