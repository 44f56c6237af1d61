"""One copy of a base model in memory, with its adapters."""

import threading

from transformers import PreTrainedModel

from inspect_steering.engine.adapters import Adapters
from inspect_steering.engine.attention import TREE_ATTENTION
from inspect_steering.engine.blocks import Blocks


class Weights:
    """Engines that differ only in batch size or chat options share one of these, and so its `lock`."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.blocks = Blocks(model)
        self.adapters = Adapters(model)
        self.lock = threading.RLock()
        # Only eager attention caps scores where a config asks for it.
        capped = getattr(model.config.get_text_config(), "attn_logit_softcapping", None)
        self._plain_attention = "eager" if capped else model.get_correct_attn_implementation(None)
        self._attention: str | None = None

    def set_attention(self, tree: bool) -> None:
        """Switch the model to the token tree's attention, or back to its own."""
        attention = TREE_ATTENTION if tree else self._plain_attention
        if attention != self._attention:
            self.model.set_attn_implementation(attention)
            self._attention = attention
