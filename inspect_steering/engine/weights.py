"""One copy of a base model in memory, with its adapters, and one edited forward call on it."""

import inspect
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from inspect_steering.engine.adapters import Adapters
from inspect_steering.engine.attention import ATTENTION, STEP_KEY
from inspect_steering.engine.blocks import Blocks
from inspect_steering.engine.norms import fuse_norms
from inspect_steering.engine.recurrent import intercept_mixers, running_step
from inspect_steering.models.products import use_onednn

# Not cuDNN's, which plans anew for each shape: there is a new one at every step.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Edits(Protocol):
    def apply(self, layer: int, hidden: Tensor) -> Tensor: ...

    def record(self, last: int | None) -> None: ...


class _Stop(Exception):
    """Ends a forward call once the last block that matters has run."""


class Weights:
    """A loaded model with its adapters and its `lock`. Engines on the same weights share one.

    Attributes:
        arguments: The names that the model's `forward` takes, of which `cache_key` is its cache's.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        fuse_norms(model)
        use_onednn(model)
        self.model = model
        self.blocks = Blocks(model)
        self.has_mixers = intercept_mixers(self.blocks.modules)
        self.adapters = Adapters(model)
        self.lock = threading.RLock()
        # Taken before any adapter wraps it.
        self.embedding: Any = model.get_input_embeddings()
        self.device: torch.device = next(self.embedding.parameters()).device
        self.arguments = set(inspect.signature(model.forward).parameters)
        self.cache_key = min(self.arguments & {"cache", "cache_params"}, default="past_key_values")
        # Only eager attention caps scores where a config asks for it.
        capped = getattr(model.config.get_text_config(), "attn_logit_softcapping", None)
        self._own_attention = "eager" if capped else model.get_correct_attn_implementation(None)
        self._attention: str | None = None

    def forward(
        self,
        inputs: dict[str, Any],
        edits: Edits,
        places: Tensor | None = None,
        read: Collection[int] = (),
        last: int | None = None,
        resume: tuple[int, Tensor] | None = None,
        on_output: Callable[[Any], None] = lambda _: None,
    ) -> tuple[Tensor, dict[int, Tensor]]:
        """One model call. Returns the logits, or block `last`'s states, and the states of `read` at `places`.

        With `resume`, a block and its output, the blocks up to that one are skipped.
        """
        states: dict[int, Tensor] = {}
        result: list[Tensor] = []
        step = inputs.get(STEP_KEY)

        def visit(layer: int, run: Callable[[], Tensor]) -> Tensor:
            if resume and layer < resume[0]:
                return resume[1]
            if step:
                step.block = layer
            hidden = edits.apply(layer, resume[1] if resume and layer == resume[0] else run())
            if layer in read and places is not None:
                states[layer] = hidden.flatten(0, 1)[places.to(hidden.device)]
            if layer == last:
                result.append(hidden)
                raise _Stop
            return hidden

        self._set_attention(ATTENTION if step else self._own_attention)
        running_step.set(step)
        try:
            with self.blocks.visited_by(visit), sdpa_kernel(_ATTENTION_KERNELS), suppress(_Stop):
                output = self.model(**{"use_cache": False} | inputs)
                on_output(output)
                result.append(output.logits)
        finally:
            running_step.set(None)
        edits.record(last)
        return result[0], states

    def _set_attention(self, attention: str) -> None:
        if attention != self._attention:
            self.model.set_attn_implementation(attention)
            self._attention = attention
