"""Each load's model, prompts and steering. A CPU gets small versions."""

import random
from dataclasses import dataclass, replace
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.device import DEVICE, DTYPE
from inspect_steering import Injection

STRENGTH = 0.3

# A row's last prompt, and its reply.
Written = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Load:
    """`rows` prompts of `prompt` tokens, each continued for `new` tokens and steered with its own vector.

    Attributes:
        shortest: If set, replies' lengths are spread evenly on a log scale from this up to `new`.
        result: How many tokens of tool output come between one of the `turns` and the next.
        one_prompt: All rows have the same prompt, and are sampled so that their replies differ.
    """

    rows: int
    prompt: int
    new: int
    shortest: int | None = None
    turns: int = 1
    result: int = 0
    position: str = "persistent"
    one_prompt: bool = False
    family: str = "llama"

    def __str__(self) -> str:
        new = f"{self.shortest} to {self.new:,}" if self.shortest else self.new
        turns = f", {self.turns} turns" if self.turns > 1 else ""
        return f"{self.rows:,} x {self.prompt:,} + {new}{turns}"

    def lengths(self) -> list[int]:
        least = self.shortest or self.new
        return [
            round(least * (self.new / least) ** (row / max(1, self.rows - 1))) for row in range(self.rows)
        ]

    def tokens(self, row: int, turn: int) -> list[int]:
        """A row's prompt, or at a later turn its tool's result."""
        rng = random.Random(f"{0 if self.one_prompt else row} {turn}")
        return rng.choices(range(300, 30_000), k=self.result if turn else self.prompt)

    def layers(self, blocks: int) -> list[int]:
        return (
            [2 * blocks // 3] if self.position == "final" else [blocks // 2, 5 * blocks // 8, 3 * blocks // 4]
        )

    def span(self, prompt_length: int) -> tuple[int, int | None]:
        return Injection.model_validate({"noise": 0, "position": self.position}).span(prompt_length)

    def vectors(self, width: int) -> torch.Tensor:
        return torch.randn(self.rows, width, generator=torch.Generator().manual_seed(0))

    def scaled_vectors(self, width: int) -> torch.Tensor:
        """As a hook takes them: of unit length, times the strength."""
        return STRENGTH * torch.nn.functional.normalize(self.vectors(width)).to(DEVICE)


_FULL = {
    "many prompts": Load(256, 512, 256),
    "long prompts": Load(32, 4096, 128),
    "one conversation": Load(1, 512, 128),
    "uneven replies": Load(256, 128, 1024, shortest=16),
    "agents": Load(32, 1000, 64, turns=8, result=200, position="all"),
    "one prompt": Load(1024, 40, 16, position="final", one_prompt=True),
    "hybrid": Load(64, 512, 128, family="qwen3_5_text"),
    "hybrid agents": Load(32, 1000, 64, turns=8, result=200, position="all", family="qwen3_5_text"),
    "experts": Load(64, 512, 128, family="qwen3_moe"),
}
_SMALL = {
    "many prompts": replace(_FULL["many prompts"], rows=20, prompt=96, new=72),
    "long prompts": replace(_FULL["long prompts"], rows=3, prompt=1280, new=32),
    "one conversation": replace(_FULL["one conversation"], prompt=256, new=64),
    "uneven replies": replace(_FULL["uneven replies"], rows=20, prompt=32, new=128, shortest=4),
    "agents": replace(_FULL["agents"], rows=4, prompt=250, new=16, turns=4, result=50),
    "one prompt": replace(_FULL["one prompt"], rows=64),
    "hybrid": replace(_FULL["hybrid"], rows=8, prompt=128, new=32),
    "hybrid agents": replace(_FULL["hybrid agents"], rows=4, prompt=250, new=16, turns=4, result=50),
    "experts": replace(_FULL["experts"], rows=8, prompt=128, new=32),
}
LOADS = _FULL if DEVICE == "cuda" else _SMALL

_KEYS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)
# Llama-3-8B and SmolLM2-135M. Qwen3.5 and Qwen3's mixture of experts have their configs' default shapes on a GPU.
_SHAPES: dict[tuple[str, str], dict[str, Any]] = {
    ("llama", "cuda"): dict(zip(_KEYS, (128_256, 4096, 14_336, 32, 32, 8), strict=True)),
    ("llama", "cpu"): dict(zip(_KEYS, (49_152, 576, 1536, 30, 9, 3), strict=True)),
    ("qwen3_5_text", "cuda"): {},
    ("qwen3_5_text", "cpu"): dict(zip(_KEYS, (49_152, 512, 1536, 12, 4, 2), strict=True))
    | {"linear_num_key_heads": 4, "linear_num_value_heads": 4},
    ("qwen3_moe", "cuda"): {},
    ("qwen3_moe", "cpu"): dict(zip(_KEYS, (49_152, 512, 1536, 12, 8, 2), strict=True))
    | {"num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 256},
}


def random_model(family: str) -> Any:
    config = AutoConfig.for_model(family, max_position_embeddings=8192, **_SHAPES[family, DEVICE])
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = AutoModelForCausalLM.from_config(config, dtype=DTYPE)
    # Each side writes the same number of tokens, so neither may stop early.
    model.generation_config.eos_token_id = None
    return model.eval().requires_grad_(False)
