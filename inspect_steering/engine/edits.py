"""Making edits to the residual stream, and measuring them for receipts."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from inspect_steering.engine.rows import Edit, Row, Span
from inspect_steering.errors import SteeringError


def edit_table(edits: Sequence[Edit], device: torch.device) -> tuple[Tensor, Tensor]:
    """Each edit's vector [n, hidden] and settings [n, 4], for `apply_edits`."""
    distinct = {edit: index for index, edit in enumerate(dict.fromkeys(edits))}
    which = torch.tensor([distinct[edit] for edit in edits], device=device)
    vectors = torch.stack([edit.vector for edit in distinct]).to(device, torch.float32)
    settings = [
        [e.strength, e.op == "project_out", e.scale == "relative", e.scale == "raw"] for e in distinct
    ]
    return vectors[which], torch.tensor(settings, dtype=torch.float32, device=device)[which]


def apply_edits(states: Tensor, vectors: Tensor, settings: Tensor) -> tuple[Tensor, Tensor]:
    """Edit each of `states` [n, hidden] by its own edit. Returns them, and the norms [n, 2] for receipts."""
    strength, removes, relative, raw = settings.split(1, dim=1)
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


def shifted(positions: range, by: int) -> range:
    return range(positions.start + by, positions.stop + by)


def did_not_fire(layer: int) -> SteeringError:
    return SteeringError(f"The injection at layer {layer} did not fire: that block never ran.")


class EditPlan:
    """The edits of one model call, by layer. Several on one token apply in the order given.

    Args:
        index: Where some of a row's tokens stand among all the call's tokens.
    """

    def __init__(
        self, spans: Sequence[Span] = (), index: Callable[[Row, range], Sequence[int]] = lambda _, at: at
    ) -> None:
        self._rounds: dict[int, dict[int, dict[int, Edit]]] = defaultdict(lambda: defaultdict(dict))
        self._claims: list[tuple[Row, Edit, range, int, Sequence[int]]] = []
        self._norms: dict[tuple[int, int], Tensor] = {}
        for row, begin, end in spans:
            turns: dict[int, int] = defaultdict(int)
            for edit in row.edits:
                turn = turns[edit.layer] = turns[edit.layer] + 1
                if positions := edit.positions(begin, end):
                    tokens = index(row, positions)
                    self._rounds[edit.layer][turn].update(dict.fromkeys(tokens, edit))
                    self._claims.append((row, edit, positions, turn, tokens))

    def apply(self, layer: int, hidden: Tensor) -> Tensor:
        for turn, edits in sorted(self._rounds.get(layer, {}).items()):
            tokens = torch.tensor(list(edits), device=hidden.device)
            flat, table = hidden.flatten(0, 1), edit_table(list(edits.values()), hidden.device)
            edited, self._norms[layer, turn] = apply_edits(flat[tokens], *table)
            hidden = flat.index_copy(0, tokens, edited).view(hidden.shape)
        return hidden

    def record(self, last: int | None) -> None:
        """Give each row what was measured, and raise if a block that should have been edited never ran."""
        measured = {
            (layer, turn): dict(
                zip(self._rounds[layer][turn], zip(*norms.T.tolist(), strict=True), strict=True)
            )
            for (layer, turn), norms in self._norms.items()
        }
        for row, edit, positions, turn, tokens in self._claims:
            if norms := measured.get((edit.layer, turn)):
                row.measured.setdefault(edit, {}).update(
                    zip(positions, map(norms.__getitem__, tokens), strict=True)
                )
            elif last is None or edit.layer <= last:
                raise did_not_fire(edit.layer)
