"""The default engine: a Hugging Face model in this process, with its adapters and the choice of how to run it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import torch

from inspect_steering.base import ModelSpec
from inspect_steering.engine.adapters import Adapters
from inspect_steering.engine.engine import MAX_PROMPT_TOKENS, Engine, Item, Result
from inspect_steering.engine.loading import load_model
from inspect_steering.engine.memory import fitting_batches, token_budget
from inspect_steering.engine.passes import Output, PaddedPass, Pass, PlainPass
from inspect_steering.engine.paths import Paths, find_paths
from inspect_steering.engine.pool import KeyValuePool
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.engine.scheduler import Scheduler
from inspect_steering.engine.tree import TokenTree
from inspect_steering.engine.tree_pass import TreePass
from inspect_steering.engine.weights import Weights

DEFAULT_BATCH_SIZE = 2048

_paths: WeakKeyDictionary[Weights, Paths] = WeakKeyDictionary()


class EmbeddedEngine(Engine):
    """The only engine that trains."""

    adapters: Adapters

    def __init__(self, base: ModelSpec, weights: Weights) -> None:
        super().__init__(base, weights.model.generation_config)
        self.model, self.weights = weights.model, weights
        self.blocks, self.adapters, self.lock = weights.blocks, weights.adapters, weights.lock
        self.batch_size = base.batch_size or DEFAULT_BATCH_SIZE
        self.config: Any = self.model.config.get_text_config()
        self._context = min(_context_length(self.config), MAX_PROMPT_TOKENS)
        self._facts = {
            "dtype": str(self.dtype).removeprefix("torch."),
            "quantize": base.quantize,
            "device": self.model.device.type,
            "batch_size": self.batch_size,
        }
        with self.lock, self.adapters.using(None):
            if weights not in _paths:
                _paths[weights] = find_paths(
                    weights, (self.chat.reply("One, two, three", starts_turn=False) * 4)[:4]
                )
        self.paths = _paths[weights]
        # What the provider's calls leave behind for the next ones.
        self.pool = self.new_pool()

    @staticmethod
    def load_weights(base: ModelSpec) -> Weights:
        return Weights(load_model(base))

    @property
    def dtype(self) -> torch.dtype:
        return self.model.dtype

    @property
    def context(self) -> int:
        return self._context

    @property
    def facts(self) -> dict[str, Any]:
        return self._facts

    def scheduler(self, keeps_prefixes: bool) -> Scheduler:
        return Scheduler(self, self.pool if keeps_prefixes else self.new_pool())

    def read(
        self,
        rows: Sequence[Row],
        wanted: Sequence[RowToken],
        layers: Collection[int] = (),
        logits: bool = True,
    ) -> Output:
        return self.start(rows).advance(wanted, layers, logits)

    def start(
        self,
        rows: Sequence[Row],
        tree_type: type[TokenTree] = TokenTree,
        continues: bool = False,
        as_tree: bool = True,
    ) -> Pass:
        """The fastest pass that is right for `rows`. With `continues`, they may grow by a token a call."""
        longest, paths = max(len(row.tokens) for row in rows), self.paths
        self.require_fits(longest)
        is_usual = longest <= paths.longest_usual
        if is_usual and paths.tree and as_tree:
            return TreePass(self.weights, rows, tree_type, paths.splits)
        if (is_usual and paths.padded) or (paths.cached and all(len(row.tokens) == longest for row in rows)):
            return PaddedPass(self.weights, cached=continues)
        return PlainPass(self.weights)

    def new_pool(self) -> KeyValuePool:
        return KeyValuePool(self.model, self.paths.token_bytes)

    def embedding_corner(self, tokens: Sequence[int], columns: int) -> list[float]:
        return self.weights.embedding.weight[list(tokens), :columns].flatten().tolist()

    def in_batches(
        self,
        items: Sequence[Item],
        extent: Callable[[Item], tuple[list[int], int]],
        run: Callable[[list[Item]], Sequence[Result]],
    ) -> list[Result]:
        def cost(item: Item) -> tuple[list[int], int]:
            prompt, own = extent(item)
            return (prompt, own) if self.paths.tree else ([], len(prompt) + own)

        with torch.no_grad():
            return fitting_batches(items, cost, run, self.batch_size, token_budget(self.model))

    def release_cache(self, even_if_busy: bool = False) -> None:
        self.pool.clear() if even_if_busy else self.pool.release_if_idle()

    def close(self) -> None:
        self.release_cache()

    @contextmanager
    def training(self, adapter: str, checkpointing: bool = False) -> Iterator[None]:
        """Switch on an adapter's dropout, though not the base's, and if asked gradient checkpointing."""
        modules = self.adapters.modules(adapter).values()
        self.pool.release_if_idle()
        try:
            self.blocks.checkpointing = checkpointing
            for module in modules:
                module.training = True
            yield
        finally:
            self.blocks.checkpointing = False
            for module in modules:
                module.training = False


def _context_length(config: Any) -> int:
    stated = getattr(config, "max_position_embeddings", None) or MAX_PROMPT_TOKENS
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") != "yarn":
        return stated
    # Checkpoints that are stretched by YaRN often keep the length that they were trained at.
    return max(
        stated, int((rope.get("factor") or 1) * (rope.get("original_max_position_embeddings") or stated))
    )
