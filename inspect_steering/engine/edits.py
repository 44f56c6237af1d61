"""Making edits to the residual stream, and measuring their size for the log."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from inspect_steering.engine.rows import Edit, Row, Span
from inspect_steering.errors import SteeringError

# A layer, and how many of a row's edits there come before this one.
Round = tuple[int, int]
# A first token with over this many times the usual norm is an attention sink. Real ones reach a hundred.
SINK_RATIO = 3


def rounds(row: Row) -> Iterator[tuple[Round, int, Edit]]:
    """Yield each edit's round, its index in the row, and itself. Edits on one token apply in order."""
    earlier: Counter[int] = Counter()
    for number, edit in enumerate(row.edits):
        yield (edit.layer, earlier[edit.layer]), number, edit
        earlier[edit.layer] += 1


def _settings(edit: Edit) -> list[float]:
    """An edit as six numbers: relative, raw and absolute strength, then a clamp's gain, low and high."""
    if edit.op == "add":
        return [edit.strength * (edit.scale == unit) for unit in ("relative", "raw", "absolute")] + [0, 0, 0]
    low, high = -math.inf if edit.op == "cap" else edit.level, math.inf if edit.op == "floor" else edit.level
    return [0, 0, 0, edit.strength, low, high]


def edit_table(edits: Sequence[Edit], device: torch.device, directions: int = 1) -> tuple[Tensor, Tensor]:
    """Stack edits into the vectors [n, 1 or 2, hidden] and settings [n, 6] that `apply_edits` takes.

    The second vector is `along`. It is there if any edit has one, or if `directions` is 2.
    """
    directions = max(directions, 1 + any(edit.along is not None for edit in edits))
    listed = []
    for edit in edits:
        listed += [edit.vector, edit.vector if edit.along is None else edit.along][:directions]
    # Rows often share a vector, which then crosses to the device once.
    distinct = {vector: index for index, vector in enumerate(dict.fromkeys(listed))}
    vectors = torch.stack(list(distinct)).to(device, torch.float32, non_blocking=device.type == "cuda")
    if len(distinct) < len(listed):
        vectors = vectors[torch.tensor([distinct[vector] for vector in listed], device=device)]
    settings = torch.tensor(list(map(_settings, edits)), dtype=torch.float32, device=device)
    return vectors.unflatten(0, (len(edits), directions)), settings


def apply_edits(
    states: Tensor, vectors: Tensor, settings: Tensor, usual_norms: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Edit each of `states` [n, hidden] by its own edit, or all by one. Also returns `MEASURES` [n, 3]."""
    relative, raw, absolute, gain, low, high = settings.split(1, dim=1)
    before = states.float()
    norm = before.norm(dim=1, keepdim=True)
    size = norm if usual_norms is None else torch.where(norm > SINK_RATIO * usual_norms, usual_norms, norm)
    lengths = vectors.norm(dim=2, keepdim=True)
    units = vectors / lengths
    projection = (before * units[:, -1]).sum(dim=1, keepdim=True)
    amount = (
        relative * size + raw * lengths[:, 0] + absolute + gain * (projection.clamp(low, high) - projection)
    )
    after = (before + amount * units[:, 0]).to(states.dtype)
    # Measured after rounding: half precision can swallow a small edit, and the receipt must show it.
    change = (after.float() - before).norm(dim=1, keepdim=True)
    return after, torch.cat([change, norm, projection], dim=1).detach()


def shifted(positions: range, by: int) -> range:
    return range(positions.start + by, positions.stop + by)


def did_not_fire(layer: int) -> SteeringError:
    return SteeringError(f"The injection at layer {layer} did not fire: that block never ran.")


@dataclass
class _RoundEdits:
    """The edits of one round. For each stretch of `tokens`, `claims` has its row, edit and positions."""

    tokens: list[int] = field(default_factory=list)
    claims: list[tuple[Row, int, range]] = field(default_factory=list)
    measures: Tensor | None = None
    _back: np.ndarray | None = None

    def apply(self, hidden: Tensor) -> Tensor:
        # Rows of a tree may share a token, and then they share its edit too.
        tokens, first, self._back = np.unique(self.tokens, return_index=True, return_inverse=True)
        edits = [row.edits[number] for row, number, _ in self.claims]
        which = np.repeat(np.arange(len(edits)), [len(run) for _, _, run in self.claims])[first]
        usual_norms = None
        if any(run.start == 0 for _, _, run in self.claims):
            is_first = np.concatenate([np.array(run) == 0 for _, _, run in self.claims])[first]
            norms = np.where(is_first, np.array([edit.usual_norm for edit in edits])[which], math.inf)
            usual_norms = torch.tensor(norms[:, None], dtype=torch.float32, device=hidden.device)
        tokens, which = torch.from_numpy(np.stack([tokens, which])).to(hidden.device)
        flat, table = hidden.flatten(0, 1), edit_table(edits, hidden.device)
        vectors, settings = (each[which] if edits[1:] else each for each in table)
        edited, self.measures = apply_edits(flat[tokens], vectors, settings, usual_norms)
        return flat.index_copy(0, tokens, edited).view(hidden.shape)

    def record(self, measures: Tensor) -> None:
        values, done = measures.cpu().numpy()[self._back], 0
        for row, number, run in self.claims:
            row.measures()[run.start : run.stop, number] = values[done : done + len(run)]
            done += len(run)


class EditPlan:
    """The edits of one model call.

    Args:
        index: Where some of a row's tokens stand among all the call's tokens.
    """

    def __init__(
        self, spans: Sequence[Span] = (), index: Callable[[Row, range], Sequence[int]] = lambda _, at: at
    ) -> None:
        self._batches: dict[int, dict[int, _RoundEdits]] = defaultdict(lambda: defaultdict(_RoundEdits))
        for row, begin, end in spans:
            if not any(row.positions(edit, begin, end) for edit in row.edits):
                continue
            for (layer, turn), number, edit in rounds(row):
                for run in row.positions(edit, begin, end):
                    batch = self._batches[layer][turn]
                    batch.tokens += index(row, run)
                    batch.claims.append((row, number, run))

    def touches(self, layer: int) -> bool:
        return layer in self._batches

    def apply(self, layer: int, hidden: Tensor) -> Tensor:
        for _, batch in sorted(self._batches.get(layer, {}).items()):
            hidden = batch.apply(hidden)
        return hidden

    def record(self, last: int | None) -> None:
        """Give each row what was measured, and raise if a block that should have been edited never ran."""
        for layer, batches in self._batches.items():
            for batch in batches.values():
                if batch.measures is not None:
                    batch.record(batch.measures)
                elif last is None or layer <= last:
                    raise did_not_fire(layer)
