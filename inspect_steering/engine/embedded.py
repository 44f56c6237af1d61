"""The default engine: a Hugging Face model in this process."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from inspect_steering.engine.loading import load_model
from inspect_steering.engine.local_model import LocalModel
from inspect_steering.engine.memory import Item, Result, fitting_batches, token_budget
from inspect_steering.engine.passes import Output
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.engine.scheduler import Scheduler
from inspect_steering.engine.weights import Weights
from inspect_steering.models.base import ModelSpec


class EmbeddedEngine(LocalModel):
    """The engine that runs the model in this process. It is the only one that can train."""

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
