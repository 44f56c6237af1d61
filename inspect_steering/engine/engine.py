"""What the provider and the vectors ask of an engine, and the process's loaded engines."""

import gc
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import torch

from inspect_steering.adapter import Adapter
from inspect_steering.base import ModelSpec
from inspect_steering.engine.loading import choose_device, choose_dtype, load_chat
from inspect_steering.engine.passes import Output
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.errors import PromptTooLong, SteeringError

if TYPE_CHECKING:
    from inspect_steering.engine.replies import Reply

MAX_PROMPT_TOKENS = 131_072

Item = TypeVar("Item")
Result = TypeVar("Result")
# An adapter's folder, and the version of its files.
AdapterFiles = tuple[Path, str]


class AdapterSwitch(Protocol):
    """An engine's adapters, by the names that `load` gives them. None is the base."""

    def load(self, folder: Path, version: str) -> str: ...

    def using(self, name: str | None) -> AbstractContextManager[None]: ...

    def switch_to(self, name: str | None) -> None: ...


class ReplyScheduler(Protocol):
    """Replies can come and go between any two steps.

    A reply that is given no adapter gets the one that is active when the scheduler is made.
    """

    @property
    def is_running(self) -> bool: ...

    @property
    def is_busy(self) -> bool: ...

    def add(self, reply: "Reply", adapter: AdapterFiles | None = None) -> None: ...

    def cancel(self, reply: "Reply") -> None: ...

    def step(self) -> list["Reply"]: ...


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
        """What engines that differ only in their chat options share."""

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
        """For the log: in half precision, a reply can depend on all of these."""

    @property
    def failure(self) -> SteeringError | None:
        """Why it has stopped for good, if it has."""
        return None

    @abstractmethod
    def scheduler(self, keeps_prefixes: bool) -> ReplyScheduler:
        """Without `keeps_prefixes` it leaves nothing behind that training could make stale."""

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
        """A few weights that quantising leaves alone, and that differ from one model to the next."""
        return self.embedding_corner(range(self.vocabulary)[:: max(1, self.vocabulary // 8)][:8], 4)

    def load_adapter(self, adapter: Adapter) -> str:
        """The adapter's name in the engine. Raises if it is not one for this base."""
        adapter.require_base(self.base, self.signature())
        return self.adapters.load(adapter.folder, adapter.version())

    def require_fits(self, tokens: int) -> None:
        if tokens > self.context:
            raise PromptTooLong(f"The prompt has {tokens:,} tokens; this model's limit is {self.context:,}.")

    @abstractmethod
    def release_cache(self, even_if_busy: bool = False) -> None:
        """Give back the memory of finished rows, or after a failure that of all rows."""

    @abstractmethod
    def close(self) -> None:
        """Give back what dropping the engine would not."""


_weights: dict[tuple[object, ...], Any] = {}
_engines: dict[tuple[ModelSpec, str, str | None], Engine] = {}
_loading = threading.Lock()


def get_engine(base: ModelSpec) -> Engine:
    """The process's one engine for this base. Its weights load on first use, unless another has them."""
    from inspect_steering.engine.embedded import EmbeddedEngine
    from inspect_steering.engine.vllm.engine import VllmEngine

    kind: Any = VllmEngine if base.engine == "vllm" else EmbeddedEngine
    key = base, base.version(), base.template()
    with _loading:
        if key not in _engines:
            loading = choose_device(base), choose_dtype(base), base.quantize, base.trust_remote_code
            copy = base.name, base.version(), base.engine, *loading, *base.vllm_options.items()
            if copy not in _weights:
                _weights[copy] = kind.load_weights(base)
            _engines[key] = kind(base, _weights[copy])
        return _engines[key]


def release_engines(name: str | None = None) -> None:
    """Forget every loaded base, or the one of that name, so that its memory is freed once nothing else holds it."""
    with _loading:
        for key in [key for key in _engines if name in (None, key[0].name)]:
            _engines.pop(key).close()
        for copy in [copy for copy in _weights if name in (None, copy[0])]:
            del _weights[copy]
    # Torch would keep the freed memory from other processes, such as vLLM's.
    gc.collect()
    torch.cuda.empty_cache()


def release_failed_engines() -> SteeringError | None:
    """Forget the engines that have stopped, so that the next run starts them anew. Returns why one stopped."""
    failed = {engine.base.name: engine.failure for engine in list(_engines.values()) if engine.failure}
    for name in failed:
        release_engines(name)
    return next(iter(failed.values()), None)
