"""One loaded base model, with its adapters and the choice of how to run it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from inspect_steering.base import ModelSpec
from inspect_steering.chat.chat import Chat
from inspect_steering.engine.loading import choose_device, choose_dtype, load_chat, load_model
from inspect_steering.engine.memory import fitting_batches, token_budget
from inspect_steering.engine.passes import Pass, PlainPass, TreePass
from inspect_steering.engine.rows import Edit, Row
from inspect_steering.engine.tree import TokenTree
from inspect_steering.engine.weights import Weights
from inspect_steering.errors import PromptTooLong

logger = logging.getLogger(__name__)

MAX_PROMPT_TOKENS = 131_072
DEFAULT_BATCH_SIZE = 2048

Item = TypeVar("Item")
Result = TypeVar("Result")


class Engine:
    """A base model ready for steered batches. One thread at a time may use it: hold `lock`."""

    def __init__(self, base: ModelSpec, weights: Weights, chat: Chat) -> None:
        self.base = base
        self.chat = chat
        self.model = model = weights.model
        self.blocks, self.adapters, self.lock = weights.blocks, weights.adapters, weights.lock
        self._weights = weights
        self.batch_size = base.batch_size or DEFAULT_BATCH_SIZE
        self.config: Any = model.config.get_text_config()
        self.width: int = self.config.hidden_size
        self.context = min(_context_length(self.config), MAX_PROMPT_TOKENS)
        with self.lock:
            self.longest_tree_row = self._find_longest_tree_row()
        # For the log: in half precision, a reply can depend on all of these.
        self.facts = {
            "dtype": str(model.dtype).removeprefix("torch."),
            "quantize": base.quantize,
            "device": model.device.type,
            "batch_size": self.batch_size,
            "path": "tree" if self.longest_tree_row else "plain",
        }

    def start(
        self, rows: Sequence[Row], more_tokens: int = 0, tree_type: type[TokenTree] = TokenTree
    ) -> Pass:
        """A pass over `rows`, which may each grow by `more_tokens`."""
        longest = max(len(row.tokens) for row in rows)
        self.require_fits(longest)
        return self._pass(rows, self.runs_as_tree(longest + more_tokens), tree_type)

    def runs_as_tree(self, tokens: int) -> bool:
        return min(tokens, self.context) <= self.longest_tree_row

    def signature(self) -> list[float]:
        """A few weights that quantising leaves alone, and that differ from one model to the next."""
        embedding: Any = self.model.get_input_embeddings()
        rows = getattr(embedding, "base_layer", embedding).weight[: self.config.vocab_size]
        return rows[:: max(1, len(rows) // 8)][:8, :4].flatten().tolist()

    def suppressed_tokens(self, is_first: bool) -> list[int]:
        """The tokens that the checkpoint says never to write, or not at a reply's start."""
        names = ("suppress_tokens", "begin_suppress_tokens")[: 1 + is_first]
        listed = (
            token for name in names for token in getattr(self.model.generation_config, name, None) or ()
        )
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
        with torch.no_grad():
            return fitting_batches(items, extent, run, self.batch_size, token_budget(self.model))

    @contextmanager
    def training(self, adapter: str, checkpointing: bool = False) -> Iterator[None]:
        """Switch on an adapter's dropout, though not the base's, and if asked gradient checkpointing."""
        modules = self.adapters.modules(adapter).values()
        try:
            self.blocks.checkpointing = checkpointing
            for module in modules:
                module.training = True
            yield
        finally:
            self.blocks.checkpointing = False
            for module in modules:
                module.training = False

    def _pass(self, rows: Sequence[Row], tree: bool, tree_type: type[TokenTree] = TokenTree) -> Pass:
        self._weights.set_attention(tree)
        return (
            TreePass(self.model, self.blocks, rows, tree_type) if tree else PlainPass(self.model, self.blocks)
        )

    @torch.no_grad()
    def _find_longest_tree_row(self) -> int:
        """The longest row for which the tree gives this model's own logits; 0 if it never does."""
        if getattr(self.config, "attn_temperature_tuning", False):
            return 0
        plain, _ = self._trial_run(tree=False)
        try:
            fast, windows = self._trial_run(tree=True)
        except Exception as error:
            logger.info("%s takes the plain path: %r", self.base.name, error)
            return 0
        tolerance = 1e-3 if self.model.dtype == torch.float32 and not self.base.quantize else 0.1
        error_size = ((fast - plain).norm(dim=1) / plain.norm(dim=1)).max()
        if len(windows) != len(self.blocks) or not error_size < tolerance:
            logger.info("%s takes the plain path: its blocks mix tokens outside attention", self.base.name)
            return 0
        # Past these lengths the model changes its masks or positions in ways that a short trial cannot show.
        rope = getattr(self.config, "rope_parameters", None) or {}
        limits = [
            self.context,
            getattr(self.config, "attention_chunk_size", None),
            None if any(windows) else getattr(self.config, "sliding_window", None),
            rope.get("original_max_position_embeddings") if rope.get("rope_type") == "longrope" else None,
        ]
        return min(limit for limit in limits if limit)

    def _trial_run(self, tree: bool) -> tuple[torch.Tensor, list[int | None]]:
        """Logits of rows that share a prefix and then part, over two steps; and each block's window."""
        a, b, c, d = (self.chat.reply("One, two, three, four", starts_turn=False) * 4)[:4]
        vector = torch.randn(self.width, generator=torch.Generator().manual_seed(0))
        rows = [Row([a, b, c]), Row([a, d]), Row([a, b, c], (Edit(len(self.blocks) // 2, vector, 2, None),))]
        run = self._pass(rows, tree)
        steps = []
        for _ in range(2):
            steps.append(run.advance([(row, len(row.tokens) - 1) for row in rows]).logits.float())
            for row in rows:
                row.tokens.append(d)
        bare = [Row([a, b])]
        run = self._pass(bare, tree)
        steps.append(run.advance([(bare[0], 1)]).logits.float())
        return torch.cat(steps), run.windows if isinstance(run, TreePass) else []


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


def release_engines() -> None:
    """Forget every loaded base, so that its memory is freed once nothing else holds it."""
    with _loading:
        _engines.clear()
        _weights.clear()
