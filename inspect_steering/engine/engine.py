"""One loaded base model, with its adapters and the choice of how to run it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch

from inspect_steering.base import ModelSpec
from inspect_steering.chat.chat import Chat
from inspect_steering.engine.loading import choose_device, choose_dtype, load_chat, load_model
from inspect_steering.engine.memory import fitting_batches, token_budget
from inspect_steering.engine.passes import PaddedPass, Pass, PlainPass
from inspect_steering.engine.paths import Paths, find_paths
from inspect_steering.engine.pool import KeyValuePool
from inspect_steering.engine.rows import Row
from inspect_steering.engine.tree import TokenTree
from inspect_steering.engine.tree_pass import TreePass
from inspect_steering.engine.weights import Weights
from inspect_steering.errors import PromptTooLong

MAX_PROMPT_TOKENS = 131_072
DEFAULT_BATCH_SIZE = 2048

Item = TypeVar("Item")
Result = TypeVar("Result")

_paths: WeakKeyDictionary[Weights, Paths] = WeakKeyDictionary()


class Engine:
    """A base model ready for steered batches. One thread at a time may use it: hold `lock`."""

    def __init__(self, base: ModelSpec, weights: Weights, chat: Chat) -> None:
        self.base = base
        self.chat = chat
        self.model = model = weights.model
        self.blocks, self.adapters, self.lock = weights.blocks, weights.adapters, weights.lock
        self.weights = weights
        self.batch_size = base.batch_size or DEFAULT_BATCH_SIZE
        self.config: Any = model.config.get_text_config()
        self.width: int = self.config.hidden_size
        self.context = min(_context_length(self.config), MAX_PROMPT_TOKENS)
        # The tokens that the checkpoint says never to write, and not at a reply's start.
        self.suppressed = self._listed_tokens("suppress_tokens")
        self.suppressed_at_first = self._listed_tokens("begin_suppress_tokens")
        with self.lock, self.adapters.using(None):
            if weights not in _paths:
                _paths[weights] = find_paths(
                    weights, (chat.reply("One, two, three", starts_turn=False) * 4)[:4]
                )
        self.paths = _paths[weights]
        # What the provider's calls leave behind for the next ones.
        self.pool = self.new_pool()
        # For the log: in half precision, a reply can depend on all of these.
        self.facts = {
            "dtype": str(model.dtype).removeprefix("torch."),
            "quantize": base.quantize,
            "device": model.device.type,
            "batch_size": self.batch_size,
        }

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

    def signature(self) -> list[float]:
        """A few weights that quantising leaves alone, and that differ from one model to the next."""
        rows = self.weights.embedding.weight[: self.config.vocab_size]
        return rows[:: max(1, len(rows) // 8)][:8, :4].flatten().tolist()

    def _listed_tokens(self, name: str) -> list[int]:
        listed = getattr(self.model.generation_config, name, None) or ()
        return [token for token in listed if token < self.config.vocab_size]

    def require_fits(self, tokens: int) -> None:
        if tokens > self.context:
            raise PromptTooLong(f"The prompt has {tokens:,} tokens; this model's limit is {self.context:,}.")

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

        def cost(item: Item) -> tuple[list[int], int]:
            prompt, own = extent(item)
            return (prompt, own) if self.paths.tree else ([], len(prompt) + own)

        with torch.no_grad():
            return fitting_batches(items, cost, run, self.batch_size, token_budget(self.model))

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


_weights: dict[tuple[object, ...], Weights] = {}
_engines: dict[tuple[ModelSpec, str, str | None], Engine] = {}
_loading = threading.Lock()


def get_engine(base: ModelSpec) -> Engine:
    """The process's one engine for this base. Its weights load on first use, unless another has them."""
    key = base, base.version(), base.template()
    with _loading:
        if key not in _engines:
            loading = choose_device(base), choose_dtype(base), base.quantize, base.trust_remote_code
            if (copy := (base.name, base.version(), *loading)) not in _weights:
                _weights[copy] = Weights(load_model(base))
            _engines[key] = Engine(base, _weights[copy], load_chat(base, _weights[copy].model))
        return _engines[key]


def release_engines(name: str | None = None) -> None:
    """Forget every loaded base, or the one of that name, so that its memory is freed once nothing else holds it."""
    with _loading:
        for key in [key for key in _engines if name in (None, key[0].name)]:
            del _engines[key]
        for copy in [copy for copy in _weights if name in (None, copy[0])]:
            del _weights[copy]
