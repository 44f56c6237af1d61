"""The engine's units of work: a row of tokens, and the edits made to its residual stream."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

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

    def positions(self, begin: int, end: int) -> range:
        """The edited positions among `begin` to `end`."""
        return range(max(self.start, begin), end if self.stop is None else min(self.stop, end))


@dataclass(eq=False)
class Row:
    """A token sequence that may grow.

    Attributes:
        measured: For each edit and position, the norm of the change and the norm before it.
    """

    tokens: list[int]
    edits: tuple[Edit, ...] = ()
    measured: dict[Edit, dict[int, tuple[float, float]]] = field(default_factory=dict)


# A row and the position of one of its tokens.
RowToken = tuple[Row, int]


def apply_edits(states: Tensor, edits: Sequence[Edit]) -> tuple[Tensor, Tensor]:
    """Edit each of `states` [n, hidden] by its own edit. Returns them, and the norms [n, 2] for receipts."""
    distinct = {edit: index for index, edit in enumerate(dict.fromkeys(edits))}
    which = torch.tensor([distinct[edit] for edit in edits], device=states.device)
    vectors = torch.stack([edit.vector for edit in distinct]).to(states.device, torch.float32)[which]
    settings = [
        [e.strength, e.op == "project_out", e.scale == "relative", e.scale == "raw"] for e in distinct
    ]
    strength, removes, relative, raw = torch.tensor(settings, device=states.device)[which].split(1, dim=1)

    before = states.float()
    norm = before.norm(dim=1, keepdim=True)
    length = vectors.norm(dim=1, keepdim=True)
    unit = vectors / length
    amount = torch.where(relative.bool(), norm, torch.where(raw.bool(), length, 1.0))
    amount = torch.where(removes.bool(), -(before * unit).sum(dim=1, keepdim=True), amount)
    after = (before + strength * amount * unit).to(states.dtype)
    # Measured after rounding: half precision can swallow a small edit, and the receipt must show it.
    change = (after.float() - before).norm(dim=1, keepdim=True)
    return after, torch.cat([change, norm], dim=1).detach()
