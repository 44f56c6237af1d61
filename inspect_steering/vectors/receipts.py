"""From what the engine measured on a row to its receipt."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inspect_steering.engine.rows import Edit, Row
from inspect_steering.files.paths import digest
from inspect_steering.injection import Injection
from inspect_steering.protocol import Applied, Dose, LayerReceipt, Receipt

# The first token's edit is out of all proportion if it is this many times the others' mean.
OUTSIZED = 10
OUTSIZED_NOTE = "the first token's residual norm is far above the others', and so is its edit"
NO_EFFECT = "this steering cannot change the reply: nothing reads the last block's output at earlier tokens"
# The notes that the user hears of at once.
WARNINGS = (OUTSIZED_NOTE, NO_EFFECT)


@dataclass(frozen=True)
class Steered:
    """An injection as one prompt's edits.

    Attributes:
        mean_norm: The mean residual norm at its middle layer.
        notes: What is known before it runs.
    """

    injection: Injection
    edits: tuple[Edit, ...]
    mean_norm: float
    notes: tuple[str, ...] = ()


def middle(layers: Sequence[int]) -> int:
    return sorted(layers)[len(layers) // 2]


def receipt(row: Row, steered: Sequence[Steered]) -> Receipt:
    applied = [_applied(row, each) for each in steered]
    return Receipt(injected=any(entry.has_changed for entry in applied), applied=applied)


def _applied(row: Row, steered: Steered) -> Applied:
    injection, first = steered.injection, row.edits.index(steered.edits[0])
    measured = {edit.layer: row.measured(number) for number, edit in enumerate(steered.edits, first)}
    positions, _ = measured[centre := middle(list(measured))]
    if any(not np.array_equal(positions, own) for own, _ in measured.values()):
        raise RuntimeError("An injection's layers were edited at different tokens.")
    if not len(positions):
        note = f"no token was steered in this turn: none matches {injection.describe_tokens()}"
        return Applied(injection=injection, layers=[], notes=[note])
    values = {layer: own.astype(float) for layer, (_, own) in measured.items()}
    edit = next(edit for edit in steered.edits if edit.layer == centre)
    runs = np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
    return Applied(
        injection=injection,
        layers=[_layer_receipt(each, positions, values[each.layer]) for each in steered.edits],
        token_spans=[(run[0], run[-1] + 1) for run in runs],
        dose=_dose(
            edit, values[centre][positions > 0] if positions[-1] else values[centre], steered.mean_norm
        ),
        notes=[*steered.notes, *_notes(injection, positions, values)] or None,
    )


def _layer_receipt(edit: Edit, positions: np.ndarray, values: np.ndarray) -> LayerReceipt:
    changes, norms, _ = values.T
    return LayerReceipt(
        layer=edit.layer,
        norm_added=changes.mean(),
        residual_norm=norms.mean(),
        vector_hash=digest(edit.vector.numpy().tobytes()),
        largest_norm_added=changes.max(),
        largest_at=positions[changes.argmax()],
    )


def _dose(edit: Edit, values: np.ndarray, mean_norm: float) -> Dose:
    changes, norms, _ = values.T
    signed = math.copysign(1, edit.strength if edit.op == "add" else 1) * changes
    size = signed.mean()
    return Dose(
        layer=edit.layer,
        relative=np.divide(signed, norms, out=np.zeros_like(signed), where=norms > 0).mean(),
        absolute=size,
        raw=size / edit.vector.norm().item(),
        mean_norm=size / mean_norm,
    )


def _notes(injection: Injection, positions: np.ndarray, values: dict[int, np.ndarray]) -> Iterator[str]:
    if injection.strength and injection.op != "add" and not any(own[:, 0].any() for own in values.values()):
        yield f"`{injection.op}` changed no token: every projection was already where it puts them"
    if positions[0] or len(positions) == 1:
        return
    for layer, own in values.items():
        (change, norm, _), (usual_change, usual_norm, _) = own[0], own[1:].mean(axis=0)
        if change > OUTSIZED * usual_change and norm > OUTSIZED * usual_norm:
            remedy = "`scale: mean_norm`, or " if injection.op == "add" else ""
            yield (
                f"{OUTSIZED_NOTE}: {change:,.0f} at layer {layer}, against a mean of {usual_change:.3g}. That can "
                f"ruin the reply. Use {remedy}`position: [system, user, assistant]`, which leaves that token out"
            )
            return
