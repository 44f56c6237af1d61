"""The interface that the provider and the vectors need from an engine."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import torch

from inspect_steering.engine.loading import load_chat
from inspect_steering.engine.memory import Item, Result
from inspect_steering.engine.passes import Output
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.errors import PromptTooLong, SteeringError
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec

# An adapter's folder, and the version of its files.
AdapterFiles = tuple[Path, str]


class AdapterSwitch(Protocol):
    """An engine's adapters, by the names that `load` gives them. None is the base."""

    def load(self, folder: Path, version: str) -> str: ...

    def using(self, name: str | None) -> AbstractContextManager[None]: ...

    def switch_to(self, name: str | None) -> None: ...


class ReplyScheduler(Protocol):
    """Generates replies step by step. They can be added or cancelled between any two steps.

    A reply that is given no adapter gets the one that is active when the scheduler is made.
    """

    @property
    def is_running(self) -> bool: ...

    @property
    def is_busy(self) -> bool: ...

    def add(self, reply: Reply, adapter: AdapterFiles | None = None) -> None: ...

    def cancel(self, reply: Reply) -> None: ...

    def step(self) -> list[Reply]: ...


class Engine(ABC):
    """A base model ready for steered batches. One thread at a time may use it: hold `lock`."""

    adapters: AdapterSwitch
    lock: threading.RLock

    def __init__(self, base: ModelSpec, generation_config: Any) -> None:
        self.base = base
        self.chat = load_chat(base, generation_config)
        self.block_count, self.width = base.shape()
        self.vocabulary: int = base.config().get_text_config().vocab_size
        # The tokens that the checkpoint says never to write, and not at a reply's start.
        self.suppressed, self.suppressed_at_first = (
            [token for token in getattr(generation_config, name, None) or () if token < self.vocabulary]
            for name in ("suppress_tokens", "begin_suppress_tokens")
        )

    @staticmethod
    @abstractmethod
    def load_weights(base: ModelSpec) -> Any:
        """Load the model. Engines that differ only in their chat options share the result."""

    @property
    @abstractmethod
    def dtype(self) -> torch.dtype: ...

    @property
    @abstractmethod
    def context(self) -> int:
        """The most tokens that a row may have."""

    @property
    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """The engine's settings for the log. In half precision, a reply can depend on any of them."""

    @property
    def failure(self) -> SteeringError | None:
        """The error that stopped the engine for good, or None."""
        return None

    @abstractmethod
    def scheduler(self, keeps_prefixes: bool) -> ReplyScheduler:
        """A new scheduler. Without `keeps_prefixes` it leaves no cache that training could make stale."""

    @abstractmethod
    def read(
        self,
        rows: Sequence[Row],
        wanted: Sequence[RowToken],
        layers: Collection[int] = (),
        logits: bool = True,
    ) -> Output:
        """The wanted tokens' logits, and their states at `layers` after any edit, under the active adapter."""

    @abstractmethod
    def in_batches(
        self,
        items: Sequence[Item],
        extent: Callable[[Item], tuple[list[int], int]],
        run: Callable[[list[Item]], Sequence[Result]],
    ) -> list[Result]:
        """`run` over all items, without gradients, in batches that fit in memory.

        Args:
            items: The work.
            extent: An item's prompt, and how many tokens of its own it may add.
            run: Gives one result for each item of a batch.
        """

    @abstractmethod
    def embedding_corner(self, tokens: Sequence[int], columns: int) -> list[float]:
        """The first columns of these tokens' embeddings, row by row."""

    def signature(self) -> list[float]:
        """A few embedding weights that identify the model. Quantising does not change them."""
        return self.embedding_corner(range(self.vocabulary)[:: max(1, self.vocabulary // 8)][:8], 4)

    def load_adapter(self, adapter: Adapter) -> str:
        """Load an adapter, and return its name in the engine. Raises if it is for another base."""
        adapter.require_base(self.base, self.signature())
        return self.adapters.load(adapter.folder, adapter.version())

    def require_fits(self, tokens: int) -> None:
        if tokens > self.context:
            raise PromptTooLong(f"The prompt has {tokens:,} tokens; this model's limit is {self.context:,}.")

    @abstractmethod
    def release_cache(self, even_if_busy: bool = False) -> None:
        """Free the memory of finished rows, or with `even_if_busy` of all rows."""

    @abstractmethod
    def close(self) -> None:
        """Free what garbage collection would not."""
