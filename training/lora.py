"""Where a recipe puts LoRA in a model, found from the model's structure."""

import math
from collections.abc import Sequence

from peft import LoraConfig

from inspect_steering.errors import SteeringError
from inspect_steering.training.recipe import Lora


def _is_attention(path: str) -> bool:
    return "attn" in path or "attention" in path


def adapted_blocks(lora: Lora, lowest_injection: int, blocks: int) -> range:
    if isinstance(lora.blocks, float):
        return range(blocks - math.ceil(lora.blocks * blocks), blocks)
    if lora.blocks == "all":
        return range(blocks)
    if lowest_injection + 1 >= blocks:
        raise SteeringError(
            f"layer {lowest_injection} is the last block, so there is none above it to train. "
            f"Allowed: a layer up to {blocks - 2}, or a recipe with `lora: {{blocks: all}}`."
        )
    return range(max(0, lowest_injection + 1 - lora.below), blocks)


def lora_config(lora: Lora, linear_paths: Sequence[str], blocks_path: str, adapted: range) -> LoraConfig:
    blocks = tuple(f"{blocks_path}.{number}." for number in adapted)
    targets = [
        path
        for path in linear_paths
        if path.startswith(blocks) and (lora.modules == "all" or _is_attention(path))
    ]
    if not targets:
        raise SteeringError("This model's blocks have no attention layers. Use `lora: {modules: all}`.")
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=targets,
    )
