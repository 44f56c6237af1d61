"""Building a reply's receipt: the log's record of which tokens were edited, and by how much."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspect_steering.engine.rows import Edit, Row
from inspect_steering.files.paths import digest
from inspect_steering.formats.protocol import Applied, Dose, LayerReceipt, Receipt
from inspect_steering.injection import Injection


@dataclass(frozen=True)
class Steered:
    """An injection as one prompt's edits.

    Attributes:
        mean_norm: The mean residual norm at its middle layer.
        notes: Warnings for the log that are known before the prompt runs.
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
    notes = list(steered.notes)
    if injection.strength and injection.op != "add" and not any(own[:, 0].any() for own in values.values()):
        notes.append(f"`{injection.op}` changed no token: every projection was already at its target")
    return Applied(
        injection=injection,
        layers=[_layer_receipt(each, positions, values[each.layer]) for each in steered.edits],
        token_spans=[(run[0], run[-1] + 1) for run in runs],
        dose=_dose(
            edit, values[centre][positions > 0] if positions[-1] else values[centre], steered.mean_norm
        ),
        notes=notes or None,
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
