"""The settings that a search starts from, and the steering that each stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from inspect_steering.engine.loaded import get_engine
from inspect_steering.files.paths import digest
from inspect_steering.files.settings import validated
from inspect_steering.formats.report import Setting
from inspect_steering.injection import Injection, Layer, primary_injection, times, varied
from inspect_steering.inputs.vector_files import OPTIMISED, read_vectors, write_vectors
from inspect_steering.models.base import ModelSpec
from inspect_steering.vectors.steering import injected_layers, steering_for

BLOCKS = 7
# As shares of the model's depth. Lower blocks mostly damage, and the highest only change which words come.
LOWEST, HIGHEST = 0.2, 0.9
STRENGTHS = (0.15, 0.3)
MULTIPLES = (0.5, 1, 2)
POSITIONS = ("assistant", "all")


@dataclass(frozen=True)
class Grid:
    """`injections` is the user's steering. A setting changes the primary one, and a removal beside it stays."""

    base: ModelSpec
    injections: tuple[Injection, ...]

    @property
    def own(self) -> Injection:
        return primary_injection(self.injections)

    @property
    def is_movable(self) -> bool:
        """A band of blocks, a level or a removal has no like strength at another block."""
        return self.own.op == "add" and not (self.own.layer == "all" or len(_listed(self.own.layer)) > 1)

    def settings(self, layers: Sequence[int] | None, positions: Sequence[Any] | None) -> list[Setting]:
        own = self.own
        if self.is_movable:
            strengths = [each if own.strength > 0 else -each for each in STRENGTHS]
            blocks: Sequence[Layer] = layers or self._blocks()
        else:
            strengths = [times(each, own.strength) for each in MULTIPLES]
            blocks = layers or [injected_layers(own, self.base) if own.layer is None else own.layer]
        # The user's own guess is tried too, where a setting can stand for it.
        is_guess = isinstance(own.layer, int) and own.scale == "relative" and not (layers or positions)
        if not positions:
            # `final` is only the default, and one token seldom steers a reply.
            positions = [own.position] * (own.position != "final") + [*POSITIONS] * (not own.is_narrowed)
        found = [
            validated(Setting, {"layer": layer, "position": position, "strength": strength}, "tune")
            for layer, position, strength in [
                *product(blocks, positions, strengths),
                *[(own.layer, own.position, own.strength)] * is_guess,
            ]
        ]
        for setting in found:
            for injection in self.at(setting):
                injected_layers(injection, self.base)
        return list(dict.fromkeys(found))

    def at(self, setting: Setting) -> tuple[Injection, ...]:
        scale = "relative" if self.is_movable else self.own.scale
        return varied(
            self.injections, setting.strength, layer=setting.layer, position=setting.position, scale=scale
        )

    def vectors(self, setting: Setting) -> dict[int, Tensor]:
        with (engine := get_engine(self.base)).lock:
            return steering_for(engine).vectors(primary_injection(self.at(setting)))

    def with_file(self, folder: Path, vectors: dict[int, Tensor], optimised: bool = False) -> "Grid":
        """The same steering, with these vectors in a new file. It says how they were made, for the controls."""
        source = read_vectors(self.own.vectors) if self.own.vectors else None
        given = source.metadata if source else {"method": self.own.method}
        made_for = source.made_for(self.own, self.base.shape()[0]) if source else ()
        made = {"method": "copied"} | {
            key: given[key] for key in ("method", "source", OPTIMISED) if key in given
        }
        rows = torch.stack(list(vectors.values())).cpu()
        # A YAML file's vectors are looked for in the working directory first, so the name must be unique.
        file = folder / f"vector-{digest(rows.numpy().tobytes())[:8]}.safetensors"
        # safetensors orders its header anew each time, and logs know a file by its hash.
        if not file.exists():
            write_vectors(
                file,
                {self.own.concept or "vector": rows},
                self.base,
                layers=tuple(vectors) if len(made_for) != 1 or len(vectors) > 1 else made_for,
                signature=get_engine(self.base).signature(),
                **made | ({OPTIMISED: "true"} if optimised else {}),
            )
        moved = self.own.replace(vectors=str(file), noise=None)
        return Grid(self.base, tuple(moved if each is self.own else each for each in self.injections))

    def _blocks(self) -> list[int]:
        """Blocks spread over the depth, among those that the vector has a row for, and the one that it is for."""
        (count, width), file = self.base.shape(), read_vectors(self.own.vectors) if self.own.vectors else None
        usable = file.usable_layers(self.own, count, width) if file else range(count)
        depths = np.linspace(LOWEST, HIGHEST, BLOCKS) * (count - 1)
        spread = {min(usable, key=lambda block: abs(block - depth)) for depth in depths}
        stated = _listed(self.own.layer) or (file.made_for(self.own, count) if file else ())
        return sorted(spread | set(stated if len(stated) == 1 else ()))


def _listed(layer: Layer) -> tuple[int, ...]:
    return (layer,) if isinstance(layer, int) else layer if isinstance(layer, tuple) else ()
