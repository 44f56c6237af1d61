"""Running a fixed set of rows through the model with its own attention: padded, or one at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from inspect_steering.engine.edits import EditPlan, shifted
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.engine.weights import Weights


@dataclass
class Output:
    """For each wanted token: its logits, and its states at each layer that was read."""

    logits: Tensor
    states: dict[int, Tensor] = field(default_factory=dict)


class Pass(ABC):
    """A batch of rows on its way through the model. `path` names the way, for logs."""

    path: str

    def __init__(self, weights: Weights) -> None:
        self._weights = weights

    @abstractmethod
    def advance(self, wanted: Sequence[RowToken], read: Collection[int] = (), logits: bool = True) -> Output:
        """Run the new tokens of the rows in `wanted`. Rows that are left out cost nothing.

        Args:
            wanted: The tokens to report on, which no earlier call has run.
            read: Layers whose states to return, after any edit.
            logits: If false, stop after the highest layer in `read`.
        """

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self._weights.device)


class PaddedPass(Pass):
    """Rows padded on the left, with the model's own attention and cache, as transformers generates.

    After the first call, each row that is wanted has one new token. That needs `cached`.
    """

    path = "padded"

    def __init__(self, weights: Weights, cached: bool) -> None:
        super().__init__(weights)
        self._cached = cached
        self._cache: Any = None
        self._lanes: dict[Row, int] = {}
        self._mask = torch.empty(0)

    @property
    def width(self) -> int:
        return self._mask.shape[-1]

    def advance(self, wanted: Sequence[RowToken], read: Collection[int] = (), logits: bool = True) -> Output:
        rows = list(dict.fromkeys(row for row, _ in wanted))
        width, inputs = self._next_inputs(rows) if self._lanes else self._first_inputs(rows)
        self._lanes = {row: lane for lane, row in enumerate(rows)}

        offsets = {row: (lane + 1) * width - len(row.tokens) for row, lane in self._lanes.items()}
        spans = [(row, max(0, len(row.tokens) - width), len(row.tokens)) for row in rows]
        edits = EditPlan(spans, lambda row, positions: shifted(positions, offsets[row]))
        places = torch.tensor([offsets[row] + position for row, position in wanted])
        kept, columns = (places % width).unique(return_inverse=True)
        if "logits_to_keep" in self._weights.arguments:
            inputs["logits_to_keep"] = kept
        else:
            columns = places % width
        result, states = self._weights.forward(
            inputs, edits, places, read, None if logits else max(read), on_output=self._keep_cache
        )
        return Output(result[places // width, columns] if logits else torch.empty(0), states)

    def _first_inputs(self, rows: list[Row]) -> tuple[int, dict[str, Any]]:
        width = max(len(row.tokens) for row in rows)
        tokens = self._tensor([row.tokens[:1] * (width - len(row.tokens)) + row.tokens for row in rows])
        positions = self._tensor(range(-width, 0)) + self._tensor([[len(row.tokens)] for row in rows])
        self._mask = (positions >= 0).long()
        return width, self._inputs(tokens, positions.clamp(min=0))

    def _next_inputs(self, rows: list[Row]) -> tuple[int, dict[str, Any]]:
        if rows != list(self._lanes):
            staying = self._tensor([self._lanes[row] for row in rows])
            self._cache.reorder_cache(staying)
            self._mask = self._mask[staying]
        self._mask = torch.cat([self._mask, self._mask[:, -1:]], dim=1)
        tokens, positions = self._tensor([[row.tokens[-1], len(row.tokens) - 1] for row in rows]).split(
            1, dim=1
        )
        inputs = self._inputs(tokens, positions) | {self._weights.cache_key: self._cache}
        if not hasattr(self._weights.model.config.get_text_config(), "num_attention_heads"):
            # A pure state-space model masks the tokens of one call, and no earlier ones.
            del inputs["attention_mask"]
        return 1, inputs

    def _inputs(self, tokens: Tensor, positions: Tensor) -> dict[str, Any]:
        inputs = {"input_ids": tokens, "attention_mask": self._mask, "use_cache": self._cached}
        return inputs | ({"position_ids": positions} if "position_ids" in self._weights.arguments else {})

    def _keep_cache(self, output: Any) -> None:
        self._cache = next((each for each in output.values() if isinstance(each, Cache)), None)


class PlainPass(Pass):
    """Runs each row alone, from its first token. It is slow, but works on any model."""

    path = "plain"

    def advance(self, wanted: Sequence[RowToken], read: Collection[int] = (), logits: bool = True) -> Output:
        groups: dict[Row, list[int]] = defaultdict(list)
        for index, (row, _) in enumerate(wanted):
            groups[row].append(index)
        outputs = [
            PaddedPass(self._weights, cached=False).advance(
                [wanted[index] for index in indices], read, logits
            )
            for indices in groups.values()
        ]
        return merged(outputs, list(groups.values()))


def merged(outputs: list[Output], groups: list[list[int]]) -> Output:
    """Join outputs, each for one group of indices, back into the order of those indices."""
    order = torch.tensor([index for group in groups for index in group]).argsort()

    def join(parts: list[Tensor]) -> Tensor:
        joined = torch.cat(parts)
        return joined[order.to(joined.device)] if len(joined) else joined

    states = {layer: join([output.states[layer] for output in outputs]) for layer in outputs[0].states}
    return Output(join([output.logits for output in outputs]), states)
