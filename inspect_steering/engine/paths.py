"""Choosing how to run a model. Each fast path is checked against a plain forward pass when it loads."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from inspect_steering.engine.packed import PackedBatch
from inspect_steering.engine.packed_attention import PackedStep
from inspect_steering.engine.passes import PaddedPass, Pass, PlainPass
from inspect_steering.engine.pool import KeyValuePool
from inspect_steering.engine.rows import Edit, Row, Selection
from inspect_steering.engine.tree_pass import TreePass
from inspect_steering.engine.weights import Weights

logger = logging.getLogger(__name__)

# A guess, until the check has measured it.
_USUAL_TOKEN_BYTES = 2**17

PathName = Literal["packed", "tree", "padded", "even", "plain"]
# Gives the logits of the rows' last tokens.
Advance = Callable[[list[Row]], Tensor]


@dataclass(frozen=True)
class Paths:
    """The fast paths that give correct logits on a model.

    Attributes:
        tree: Its blocks mix tokens by plain attention alone. With `splits`, lower blocks can run apart from upper ones.
        packed: Plain attention or mixers, with a fast kernel for them here. With `graphs`, it is all on one GPU.
        padded: Its own cache works on a padded batch; `cached`, at least on rows of one length.
        longest_usual: Past this length it changes its masks or positions in ways that a short check cannot show.
        token_bytes: The size of one token's keys and values; `state_bytes`, of one row's states in mixers.
    """

    tree: bool = False
    splits: bool = False
    packed: bool = False
    graphs: bool = False
    padded: bool = False
    cached: bool = False
    longest_usual: float = math.inf
    token_bytes: int = 1
    state_bytes: int = 0

    def choose(self, wanted: Sequence[PathName], length: int, is_even: bool = True) -> PathName:
        """The first wanted path that is right for rows of up to `length` tokens.

        Failing those, rows of one length can use the model's own cache unpadded, and any row can run with none.
        """
        allowed = {"packed": self.packed, "tree": self.tree, "padded": self.padded}
        for path in wanted:
            if allowed[path] and length <= self.longest_usual:
                return path
        return "even" if self.cached and is_even else "plain"


@torch.no_grad()
def find_paths(weights: Weights, tokens: Sequence[int]) -> Paths:
    check, config = _PathCheck(weights, tokens), weights.model.config.get_text_config()
    pool = KeyValuePool(weights.model, _USUAL_TOKEN_BYTES, int(weights.has_mixers))
    # Llama 4 scales a query by its place in the call, which no short check shows.
    step = None if getattr(config, "attn_temperature_tuning", False) else check.packed_step(pool)
    splits = step is not None and check.passes("tree", partial(TreePass, weights))
    tree = splits or (step is not None and check.passes("tree", partial(TreePass, weights, splits=False)))
    step = step if tree or weights.has_mixers else None
    packed = step is not None and not step.looped
    limit = _longest_usual(config, step)
    # The model's own cache is tried only where it may be needed.
    needed = not (packed and tree) or limit < math.inf
    padded = needed and check.passes("padded", lambda _: PaddedPass(weights, cached=True))
    cached = padded or (
        needed and check.passes("cached", lambda _: PaddedPass(weights, cached=True), even=True)
    )
    devices = {parameter.device for parameter in weights.model.parameters()}
    graphs = packed and devices == {weights.device} and weights.device.type == "cuda"
    sizes = pool.token_bytes or _USUAL_TOKEN_BYTES, pool.states.slot_bytes
    return Paths(tree, splits, packed, graphs, padded, cached, limit, *sizes)


def _longest_usual(config: Any, step: PackedStep | None) -> float:
    rope = getattr(config, "rope_parameters", None) or {}
    window_unseen = step is not None and not any(scores.window for scores in step.seen.values())
    limits = [
        getattr(config, "attention_chunk_size", None),
        getattr(config, "attn_temperature_tuning", False) and config.floor_scale - 1,
        window_unseen and getattr(config, "sliding_window", None),
        rope.get("rope_type") == "longrope" and rope.get("original_max_position_embeddings"),
    ]
    return min(filter(None, limits), default=math.inf)


class _PathCheck:
    """Compares a path's logits with the plain path's, on rows that share a prefix and then diverge.

    It takes three steps, and one row leaves before the last.
    """

    def __init__(self, weights: Weights, tokens: Sequence[int]) -> None:
        self._weights, self._tokens = weights, list(tokens)
        model = weights.model
        self._vector = torch.randn(
            model.config.get_text_config().hidden_size, generator=torch.Generator().manual_seed(0)
        )
        is_exact = model.dtype == torch.float32 and not getattr(model, "is_quantized", False)
        self._tolerance = 1e-3 if is_exact else 0.1
        self._expected = {False: self._reference(even=False)}

    def _rows(self, even: bool) -> list[Row]:
        a, b, c, d = self._tokens
        # A high layer exposes blocks that get more from lower ones than the residual stream.
        edit = Edit(max(0, len(self._weights.blocks) - 2), self._vector, Selection.span(2))
        return [Row([a, d, c] if even else [a, d, c, b] * 4), Row([a, b, c]), Row([a, b, c], (edit,))]

    def _reference(self, even: bool) -> Tensor:
        rows = self._rows(even)
        for row in rows:
            row.tokens += self._tokens[2:]
        wanted = [(row, len(row.tokens) - back) for back in (3, 2, 1) for row in rows[back == 1 :]]
        return PlainPass(self._weights).advance(wanted).logits.float()

    def _agrees(self, name: str, start: Callable[[list[Row]], Advance], even: bool = False) -> bool:
        if even not in self._expected:
            self._expected[even] = self._reference(even)
        rows, expected = self._rows(even), self._expected[even]
        try:
            advance = start(rows)
            found = [advance(rows).float()]
            for live, token in zip((rows, rows[1:]), self._tokens[2:], strict=True):
                for row in live:
                    row.tokens.append(token)
                found.append(advance(live).float())
            error = ((torch.cat(found) - expected).norm(dim=1) / expected.norm(dim=1)).max().item()
        except Exception as failure:
            logger.info("The %s path fails on this model: %r", name, failure)
            return False
        logger.info("The %s path's logits are off by %.2g", name, error)
        return error < self._tolerance

    def passes(self, name: str, make: Callable[[list[Row]], Pass], even: bool = False) -> bool:
        def start(rows: list[Row]) -> Advance:
            run = make(rows)
            return lambda live: run.advance([(row, len(row.tokens) - 1) for row in live]).logits

        return self._agrees(name, start, even)

    def packed_step(self, pool: KeyValuePool) -> PackedStep | None:
        """Check the packed path. Returns its last step if the logits are right, and otherwise None."""
        batch = PackedBatch(self._weights, pool, None)

        def start(rows: list[Row]) -> Advance:
            # The first row goes on from a finished one.
            batch.add(earlier := Row(rows[0].tokens[:-2]), 32)
            batch.advance()
            batch.remove(earlier)
            # Half precision would hide a small leak from row to row, but not a leak of NaN.
            poisoned = Row(self._tokens[::-1], (Edit(0, self._vector * math.nan, Selection.span(0)),))
            held, first_step = {poisoned, *rows}, batch.last_step
            for row in (poisoned, *rows):
                batch.add(row, 32)

            def advance(live: list[Row]) -> Tensor:
                for row in () if batch.last_step is first_step else held - set(live):
                    held.remove(row)
                    batch.remove(row)
                ready, logits = batch.advance()
                return logits[[ready.index(row) for row in live]]

            return advance

        agrees = self._agrees("packed", start)
        step = batch.last_step
        ran = {block for block, _ in step.seen} | step.mixed if step else set()
        return step if agrees and ran == set(range(len(self._weights.blocks))) else None
