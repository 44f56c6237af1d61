"""Running rows as a token tree."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

from inspect_steering.engine.attention import STEP_KEY
from inspect_steering.engine.edits import EditPlan
from inspect_steering.engine.passes import Output, Pass, merged
from inspect_steering.engine.rows import Row, RowToken, Span
from inspect_steering.engine.tree import Growth, TokenTree
from inspect_steering.engine.tree_attention import KeyValueStore, TreeStep
from inspect_steering.engine.weights import Weights

# Long prompts go in pieces of this many positions, which bounds the attention masks.
PREFILL_POSITIONS = 256


class TreePass(Pass):
    """All rows at once, with no padding, a KV cache, and every shared prefix computed once.

    Blocks up to the lowest edit cannot see any edit, so there rows share nodes by their tokens alone:
    one prompt with fifty injections is one row below the injection, and fifty above. That needs `splits`,
    which is false where a block hands a later one more than the residual stream.
    """

    path = "tree"

    def __init__(
        self,
        weights: Weights,
        rows: Sequence[Row],
        tree_type: type[TokenTree] = TokenTree,
        splits: bool = True,
    ) -> None:
        super().__init__(weights)
        lowest = min((edit.layer for row in rows for edit in row.edits), default=None)
        self._split = lowest if splits else None
        # In this order, neighbouring nodes have the most ancestors in common.
        self._done = dict.fromkeys(sorted(rows, key=lambda row: row.tokens), 0)
        self._lower = TokenTree(rows, edited=False)
        self._upper = tree_type(rows, edited=True)
        self._store = KeyValueStore()

    def advance(self, wanted: Sequence[RowToken], read: Collection[int] = (), logits: bool = True) -> Output:
        live = {row for row, _ in wanted}
        spans = [(row, done, len(row.tokens)) for row, done in self._done.items() if row in live]
        longest = max(end - begin for _, begin, end in spans)
        # The cache is written in place, which autograd cannot follow.
        piece = longest if torch.is_grad_enabled() else PREFILL_POSITIONS
        groups: list[list[int]] = [[] for _ in range(0, longest, piece)]
        for index, (row, position) in enumerate(wanted):
            groups[(position - self._done[row]) // piece].append(index)
        outputs = []
        for number, group in enumerate(groups):
            skip = number * piece
            part = [(row, b + skip, min(end, b + skip + piece)) for row, b, end in spans if b + skip < end]
            outputs.append(self._step(part, [wanted[index] for index in group], read, logits))
        self._done.update((row, end) for row, _, end in spans)
        return outputs[0] if len(outputs) == 1 else merged(outputs, groups)

    def _step(self, spans: list[Span], wanted: list[RowToken], read: Collection[int], logits: bool) -> Output:
        last = None if logits else max(read)
        upper = self._upper.grow(spans)
        resume = None
        low_states: dict[int, Tensor] = {}
        if self._split is not None:
            split = self._split if last is None else min(self._split, last)
            lower = self._lower.grow(spans)
            columns = self._indices(self._lower, lower, wanted)
            hidden, low_states = self._weights.forward(
                self._inputs(self._lower, lower), EditPlan(), columns, read, split
            )
            twins = torch.from_numpy(self._lower.nodes(upper.lanes, upper.positions) - lower.first)
            resume = split, hidden.index_select(1, twins.to(hidden.device))
        columns = self._indices(self._upper, upper, wanted)
        kept, back = columns.unique(return_inverse=True)
        # Copying rows of logits costs more than computing a few of them twice.
        few_repeat = len(kept) > 0.9 * len(columns)
        edits = EditPlan(
            spans, lambda row, positions: [self._upper.node(row, at) - upper.first for at in positions]
        )
        inputs: dict[str, Any] = self._inputs(self._upper, upper) | {
            "logits_to_keep": (columns if few_repeat else kept).cpu()
        }
        result, states = self._weights.forward(inputs, edits, columns, read, last, resume)
        result = result.squeeze(0)
        if logits and not few_repeat:
            result = result.index_select(0, back.to(result.device))
        return Output(result if logits else torch.empty(0), low_states | states)

    def _indices(self, tree: TokenTree, growth: Growth, wanted: list[RowToken]) -> Tensor:
        return self._tensor([tree.node(row, position) - growth.first for row, position in wanted])

    def _inputs(self, tree: TokenTree, growth: Growth) -> dict[str, Any]:
        return {
            "input_ids": self._tensor([growth.tokens]),
            "position_ids": self._tensor(growth.positions[None]),
            STEP_KEY: TreeStep(tree.tiles(growth), growth.first, self._store),
        }
