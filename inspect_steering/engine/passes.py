"""Two ways to run edited rows through a model: as a token tree, or plainly, one at a time."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from inspect_steering.engine.attention import KeyValueStore, TreeStep
from inspect_steering.engine.blocks import Blocks
from inspect_steering.engine.rows import Edit, Row, RowToken, apply_edits
from inspect_steering.engine.tree import Growth, TokenTree
from inspect_steering.errors import SteeringError

# Long prompts go in pieces of this many positions, which bounds the attention masks.
PREFILL_POSITIONS = 256
# Not cuDNN's, which plans anew for each shape: a tree has a new one at every step.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Span = tuple[Row, int, int]


@dataclass
class Output:
    """For each wanted token: its logits, and its states at each layer that was read."""

    logits: Tensor
    states: dict[int, Tensor] = field(default_factory=dict)


class _Stop(Exception):
    """Ends a forward call once the last block that matters has run."""


class Pass(ABC):
    """A batch of rows on its way through the model."""

    def __init__(self, model: PreTrainedModel, blocks: Blocks) -> None:
        self._model = model
        self._blocks = blocks
        self._device = next(model.get_input_embeddings().parameters()).device

    @abstractmethod
    def advance(self, wanted: Sequence[RowToken], read: Collection[int] = (), logits: bool = True) -> Output:
        """Run the new tokens of the rows in `wanted`. Rows that are left out cost nothing.

        Args:
            wanted: The tokens to report on, which no earlier call has run.
            read: Layers whose states to return, after any edit.
            logits: If false, stop after the highest layer in `read`.
        """

    def _forward(
        self,
        inputs: dict[str, Any],
        edits: "_EditPlan",
        columns: Tensor,
        read: Collection[int],
        last: int | None,
        resume: tuple[int, Tensor] | None = None,
    ) -> tuple[Tensor, dict[int, Tensor]]:
        """One model call. Returns the logits, or block `last`'s states, and the states read at `columns`.

        With `resume`, a block and its output, the blocks up to that one are skipped.
        """
        states: dict[int, Tensor] = {}
        result: list[Tensor] = []

        def visit(layer: int, run: Callable[[], Tensor]) -> Tensor:
            if resume and layer < resume[0]:
                return resume[1]
            hidden = edits.apply(layer, resume[1] if resume and layer == resume[0] else run())
            if layer in read:
                states[layer] = hidden[0, columns.to(hidden.device)]
            if layer == last:
                result.append(hidden)
                raise _Stop
            return hidden

        with self._blocks.visited_by(visit), sdpa_kernel(_ATTENTION_KERNELS), suppress(_Stop):
            result.append(self._model(**inputs, use_cache=False).logits.squeeze(0))
        edits.record(last)
        return result[0], states

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self._device)


class PlainPass(Pass):
    """Each row alone, from its first token, with the model's own attention. Slow, and assumes nothing."""

    def advance(self, wanted: Sequence[RowToken], read: Collection[int] = (), logits: bool = True) -> Output:
        groups: dict[Row, list[int]] = defaultdict(list)
        for index, (row, _) in enumerate(wanted):
            groups[row].append(index)
        outputs = []
        for row, indices in groups.items():
            columns = self._tensor([wanted[index][1] for index in indices])
            edits = _EditPlan([(row, 0, len(row.tokens))], lambda _, position: position)
            inputs = {"input_ids": self._tensor([row.tokens])}
            result, states = self._forward(inputs, edits, columns, read, None if logits else max(read))
            outputs.append(Output(result[columns.to(result.device)] if logits else torch.empty(0), states))
        return _merged(outputs, list(groups.values()))


class TreePass(Pass):
    """All rows at once, with no padding, a KV cache, and every shared prefix computed once.

    Blocks up to the lowest edit cannot see any edit, so there rows share nodes by their tokens alone:
    one prompt with fifty injections is one row below the injection, and fifty above.
    """

    def __init__(
        self, model: PreTrainedModel, blocks: Blocks, rows: Sequence[Row], tree_type: type[TokenTree]
    ) -> None:
        super().__init__(model, blocks)
        self._split = min((edit.layer for row in rows for edit in row.edits), default=None)
        # In this order, neighbouring nodes have the most ancestors in common.
        self._done = dict.fromkeys(sorted(rows, key=lambda row: row.tokens), 0)
        self._lower = TokenTree(rows, edited=False)
        self._upper = tree_type(rows, edited=True)
        self._store = KeyValueStore()
        self.windows: list[int | None] = []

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
        return outputs[0] if len(outputs) == 1 else _merged(outputs, groups)

    def _step(self, spans: list[Span], wanted: list[RowToken], read: Collection[int], logits: bool) -> Output:
        last = None if logits else max(read)
        upper = self._upper.grow(spans)
        resume = None
        low_states: dict[int, Tensor] = {}
        if self._split is not None:
            split = self._split if last is None else min(self._split, last)
            lower = self._lower.grow(spans)
            columns = self._indices(self._lower, lower, wanted)
            hidden, low_states = self._forward(
                self._inputs(self._lower, lower), _EditPlan(), columns, read, split
            )
            twins = torch.from_numpy(self._lower.nodes(upper.lanes, upper.positions) - lower.first)
            resume = split, hidden.index_select(1, twins.to(hidden.device))
        columns = self._indices(self._upper, upper, wanted)
        kept, back = columns.unique(return_inverse=True)
        # Copying rows of logits costs more than computing a few of them twice.
        few_repeat = len(kept) > 0.9 * len(columns)
        edits = _EditPlan(spans, lambda row, position: self._upper.node(row, position) - upper.first)
        inputs: dict[str, Any] = self._inputs(self._upper, upper) | {
            "logits_to_keep": (columns if few_repeat else kept).cpu()
        }
        result, states = self._forward(inputs, edits, columns, read, last, resume)
        self.windows = inputs["tree_step"].windows
        if logits and not few_repeat:
            result = result.index_select(0, back.to(result.device))
        return Output(result if logits else torch.empty(0), low_states | states)

    def _indices(self, tree: TokenTree, growth: Growth, wanted: list[RowToken]) -> Tensor:
        return self._tensor([tree.node(row, position) - growth.first for row, position in wanted])

    def _inputs(self, tree: TokenTree, growth: Growth) -> dict[str, Any]:
        return {
            "input_ids": self._tensor([growth.tokens]),
            "position_ids": self._tensor(growth.positions[None]),
            "tree_step": TreeStep(tree.tiles(growth), growth.first, self._store),
        }


class _EditPlan:
    """The edits of one model call, by layer. Several on one token apply in the order given."""

    def __init__(
        self, spans: Sequence[Span] = (), index: Callable[[Row, int], int] = lambda _, at: at
    ) -> None:
        self._rounds: dict[int, dict[int, dict[int, Edit]]] = defaultdict(lambda: defaultdict(dict))
        self._claims: list[tuple[Row, Edit, int, int, int]] = []
        self._norms: dict[tuple[int, int], Tensor] = {}
        for row, begin, end in spans:
            turns: dict[int, int] = defaultdict(int)
            for edit in row.edits:
                turn = turns[edit.layer] = turns[edit.layer] + 1
                for position in edit.positions(begin, end):
                    token = index(row, position)
                    self._rounds[edit.layer][turn][token] = edit
                    self._claims.append((row, edit, position, turn, token))

    def apply(self, layer: int, hidden: Tensor) -> Tensor:
        for turn, edits in sorted(self._rounds.get(layer, {}).items()):
            tokens = torch.tensor(list(edits), device=hidden.device)
            edited, self._norms[layer, turn] = apply_edits(hidden[0, tokens], list(edits.values()))
            hidden = hidden.index_copy(1, tokens, edited[None])
        return hidden

    def record(self, last: int | None) -> None:
        """Give each row what was measured, and raise if a block that should have been edited never ran."""
        measured = {
            (layer, turn): dict(zip(self._rounds[layer][turn], norms.tolist(), strict=True))
            for (layer, turn), norms in self._norms.items()
        }
        for row, edit, position, turn, token in self._claims:
            if (edit.layer, turn) in measured:
                change, norm = measured[edit.layer, turn][token]
                row.measured.setdefault(edit, {})[position] = change, norm
            elif last is None or edit.layer <= last:
                raise SteeringError(
                    f"The injection at layer {edit.layer} did not fire: that block never ran."
                )


def _merged(outputs: list[Output], groups: list[list[int]]) -> Output:
    """Join outputs, each for one group of indices, back into the order of those indices."""
    order = torch.tensor([index for group in groups for index in group]).argsort()

    def join(parts: list[Tensor]) -> Tensor:
        joined = torch.cat(parts)
        return joined[order.to(joined.device)] if len(joined) else joined

    states = {layer: join([output.states[layer] for output in outputs]) for layer in outputs[0].states}
    return Output(join([output.logits for output in outputs]), states)
