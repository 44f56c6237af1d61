"""The least time in which any engine could run a load here, by the device's arithmetic and memory bandwidth."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from benchmarks.device import DEVICE, DTYPE
from benchmarks.loads.loads import Load
from inspect_steering.models.products import use_onednn

WIDTH = 8192 if DEVICE == "cuda" else 1024
READ_BYTES = 2**32 if DEVICE == "cuda" else 2**29


def least_seconds(load: Load, model: Any) -> float:
    """Prompts are read at the peak rate of arithmetic. Each new token waits for that or for memory, if slower."""
    config, (flops, bandwidth) = model.config, _peaks()
    sizes = {name: each.numel() for name, each in model.model.layers.named_parameters()}
    experts = sum(size for name, size in sizes.items() if ".experts." in name)
    chosen = config.num_experts_per_tok / config.num_experts if experts else 0
    dense, head = sum(sizes.values()) - experts, config.vocab_size * config.hidden_size
    active = dense + experts * chosen
    kinds = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
    head_width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    # Keys and values of one head, over all the blocks that attend.
    cached = 2 * head_width * kinds.count("full_attention")

    seconds, context, lengths = 0.0, 0, load.lengths()
    for turn in range(load.turns):
        read = load.result if turn else load.prompt
        attending = config.num_attention_heads * cached * (context + read / 2)
        seconds += (1 if load.one_prompt else load.rows) * read * 2 * (active + attending) / flops
        context += read
        for step in range(1, load.new):
            rows = sum(length > step for length in lengths)
            computed = 2 * rows * (active + head + config.num_attention_heads * cached * (context + step))
            weights = dense + head + experts * (1 - (1 - chosen) ** rows)
            fetched = weights + rows * config.num_key_value_heads * cached * (context + step)
            seconds += max(computed / flops, fetched * DTYPE.itemsize / bandwidth)
        context += load.new
    return seconds


@cache
@torch.no_grad()
def _peaks() -> tuple[float, float]:
    """Operations and bytes a second: in one large matrix product, and in reading one large tensor."""
    layer = torch.nn.Linear(WIDTH, WIDTH, bias=False, device=DEVICE, dtype=DTYPE)
    use_onednn(layer)
    states = torch.randn(WIDTH, WIDTH, device=DEVICE, dtype=DTYPE)
    large = torch.ones(READ_BYTES // 4, device=DEVICE)
    return 2 * WIDTH**3 / _quickest(lambda: layer(states)[0, 0]), READ_BYTES / _quickest(large.sum)


def _quickest(run: Callable[[], torch.Tensor]) -> float:
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        run().item()
        seconds.append(time.perf_counter() - started)
    return min(seconds)
