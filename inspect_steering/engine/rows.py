"""The engine's units of work: a row of tokens, and the edits made to its residual stream."""

from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor

from inspect_steering.files.paths import digest
from inspect_steering.injection import Op, Scale


@dataclass(frozen=True, eq=False)
class Edit:
    """One vector at one block's output, on the tokens from `start` up to `stop` (None: all that follow)."""

    layer: int
    vector: Tensor
    start: int
    stop: int | None
    strength: float = 1.0
    scale: Scale = "relative"
    op: Op = "add"

    @cached_property
    def effect(self) -> str:
        """Equal for edits that do the same to a token, wherever they start and stop."""
        return digest(
            self.layer, self.strength, self.scale, self.op, self.vector.float().cpu().numpy().tobytes()
        )

    def positions(self, begin: int, end: int) -> range:
        """The edited positions among `begin` to `end`."""
        return range(max(self.start, begin), end if self.stop is None else min(self.stop, end))


@dataclass(eq=False)
class Row:
    """A token sequence that may grow.

    Attributes:
        measured: For each edit and position, the norm of the change and the norm before it.
        reused: How many of its first tokens were computed for another row, and not again.
    """

    tokens: list[int]
    edits: tuple[Edit, ...] = ()
    measured: dict[Edit, dict[int, tuple[float, float]]] = field(default_factory=dict)
    reused: int = 0


# A row and the position of one of its tokens.
RowToken = tuple[Row, int]
# A row, and the positions from one up to another.
Span = tuple[Row, int, int]
