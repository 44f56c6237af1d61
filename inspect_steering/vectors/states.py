"""Reading the base model's states, unsteered unless a reading has edits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.rows import Edit, Row, joined, within
from inspect_steering.errors import not_finite
from inspect_steering.files.settings import read_yaml

DATA = Path(__file__).parent / "data"


@dataclass
class Reading:
    tokens: list[int]
    positions: Sequence[int]
    edits: tuple[Edit, ...] = ()


def read_states(
    engine: Engine, readings: Sequence[Reading], layers: Sequence[int], reduce: Callable[[Tensor], Tensor]
) -> Tensor:
    """Apply `reduce` to each reading's states [position, layer, hidden], and stack the results."""

    def run(batch: list[Reading]) -> list[Tensor]:
        rows = [Row(reading.tokens, reading.edits) for reading in batch]
        wanted = [(row, at) for row, reading in zip(rows, batch, strict=True) for at in reading.positions]
        states = engine.read(rows, wanted, layers, logits=False).states
        stacked = torch.stack([states[layer].cpu() for layer in layers], dim=1)
        return [reduce(own.float()) for own in stacked.split([len(reading.positions) for reading in batch])]

    def extent(reading: Reading) -> tuple[list[int], int]:
        """Estimate memory in tokens. States at all layers cost about as much as one cached token."""
        edited = within(
            joined(run for edit in reading.edits for run in edit.tokens.runs), 0, len(reading.tokens)
        )
        unshared = len(reading.tokens) - edited[0].start if edited else 0
        return reading.tokens, unshared + len(reading.positions) * len(layers) // engine.block_count

    with engine.adapters.using(None):
        states = torch.stack(engine.in_batches(readings, extent, run))
    if not states.isfinite().all():
        raise not_finite(engine.dtype)
    return states


@cache
def reference_requests() -> list[str]:
    return list(read_yaml(DATA / "reference_requests.yaml"))


def mean_norms(engine: Engine) -> list[float]:
    """Each block's mean residual norm on the reference requests, without the outlying first token."""
    prompts = [engine.chat.ask(text)[: engine.context] for text in reference_requests()]
    readings = [Reading(tokens, range(1, len(tokens))) for tokens in prompts]
    sums = read_states(engine, readings, range(engine.block_count), lambda own: own.norm(dim=2).sum(dim=0))
    return (sums.sum(dim=0) / sum(len(reading.positions) for reading in readings)).tolist()
