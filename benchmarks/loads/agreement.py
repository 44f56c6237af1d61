"""Whether a side's replies are the model's own under the steering.

In half precision, one near tie sends a reply another way for good, so two right sides seldom write the same one.
Here each token is judged given the reply before it.
"""

from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import sdpa_kernel

from benchmarks.baseline import ATTENTION, steered
from benchmarks.device import DEVICE
from benchmarks.loads.loads import Load, Written

CHECKED_ROWS = 4


@torch.no_grad()
def agreement(load: Load, model: Any, written: list[Written], steers: bool = True) -> float:
    """The share of tokens that the model also ranks first, when it reads a row alone with a hook and no cache."""
    vectors = load.scaled_vectors(model.config.hidden_size)
    agreed = []
    for row in range(0, load.rows, max(1, load.rows // CHECKED_ROWS)):
        prompt, reply = written[row]
        hook = partial(_steer, vectors[row : row + 1], slice(*load.span(len(prompt))))
        with sdpa_kernel(ATTENTION), ExitStack() as hooks:
            for layer in load.layers(len(model.model.layers)) if steers else ():
                hooks.enter_context(model.model.layers[layer].register_forward_hook(hook))
            tokens = torch.tensor([prompt + reply[:-1]], device=DEVICE)
            logits = model(tokens, use_cache=False, logits_to_keep=len(reply)).logits[0]
        agreed += (logits[range(len(reply)), reply] == logits.amax(dim=1)).tolist()
    return sum(agreed) / len(agreed)


def _steer(vector: Tensor, tokens: slice, module: Any, inputs: Any, states: Tensor) -> None:
    states[:, tokens] = steered(states[:, tokens], vector)
