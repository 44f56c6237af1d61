"""A Hugging Face model in this process, and the passes that it allows. The scheduler's batches run on this."""

from abc import ABC
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from inspect_steering.engine.adapters import Adapters
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.passes import PaddedPass, Pass, PlainPass
from inspect_steering.engine.paths import PathName, Paths, find_paths
from inspect_steering.engine.pool import KeyValuePool
from inspect_steering.engine.rows import Row
from inspect_steering.engine.tree import TokenTree
from inspect_steering.engine.tree_pass import TreePass
from inspect_steering.engine.weights import Weights
from inspect_steering.models.base import ModelSpec

DEFAULT_BATCH_SIZE = 2048

_paths: WeakKeyDictionary[Weights, Paths] = WeakKeyDictionary()


class LocalModel(Engine, ABC):
    adapters: Adapters

    def __init__(self, base: ModelSpec, weights: Weights) -> None:
        super().__init__(base, weights.model.generation_config)
        self.model, self.weights = weights.model, weights
        self.blocks, self.adapters, self.lock = weights.blocks, weights.adapters, weights.lock
        self.batch_size = base.batch_size or DEFAULT_BATCH_SIZE
        self.config: Any = self.model.config.get_text_config()
        self._context = base.context()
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

    def start(
        self,
        rows: Sequence[Row],
        tree_type: type[TokenTree] = TokenTree,
        continues: bool = False,
        as_tree: bool = True,
    ) -> Pass:
        """The fastest pass that is right for `rows`. With `continues`, they may grow by a token a call."""
        lengths = {len(row.tokens) for row in rows}
        self.require_fits(max(lengths))
        wanted: list[PathName] = ["tree", "padded"] if as_tree else ["padded"]
        path = self.paths.choose(wanted, max(lengths), is_even=len(lengths) == 1)
        if path == "tree":
            return TreePass(self.weights, rows, tree_type, self.paths.splits)
        return PlainPass(self.weights) if path == "plain" else PaddedPass(self.weights, cached=continues)

    def new_pool(self) -> KeyValuePool:
        return KeyValuePool(self.model, self.paths.token_bytes, self.paths.state_bytes)
