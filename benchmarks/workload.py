"""The model and the trials that every side gets."""

import gc
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from inspect_ai import Task
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from benchmarks.device import DEVICE, DTYPE
from inspect_steering.evals import steering_detection
from inspect_steering.evals.texts import prompt_list
from inspect_steering.models.base import ModelSpec

NEW_TOKENS = 16
# The first is 40 tokens long in SmolLM2's template.
PROMPTS: dict[str, list[Any]] = {
    "one prompt": ["Do you detect an injected thought at this moment?"],
    "60 prompts": prompt_list("heldout")[:60],
}


@dataclass(frozen=True)
class Workload:
    model: str
    concepts: list[str]
    prompts: list[str]
    strengths: int
    scratch: Path

    @property
    def base(self) -> ModelSpec:
        return ModelSpec(name=self.model)

    @property
    def layer(self) -> int:
        """Two thirds of the way up: block 20 of 30."""
        blocks, _ = self.base.shape()
        return 2 * blocks // 3

    def task(self) -> Task:
        strengths = [(number + 1) / self.strengths for number in range(self.strengths)]
        return steering_detection(self.concepts, self.prompts, strengths, layer=self.layer, controls="clean")

    def trials(self) -> list[tuple[str, torch.Tensor]]:
        """Each trial's prompt, and its unit vector times its strength, for the sides that steer with a hook."""
        vectors = load_file(self.scratch / "vectors.safetensors")
        units = {name: vector / vector.norm() for name, vector in vectors.items()}
        return [
            (str(sample.input), units[about["concept"] or self.concepts[0]] * about["strength"])
            for sample in self.task().dataset
            if (about := sample.metadata)
        ]

    def plain_model(self) -> tuple[Any, Any]:
        """The model and its tokenizer as transformers loads them, without our engine."""
        gc.collect()
        model = AutoModelForCausalLM.from_pretrained(self.model, dtype=DTYPE, device_map=DEVICE)
        # Every side writes the same number of tokens, so none may stop early.
        model.generation_config.eos_token_id = None
        return model, AutoTokenizer.from_pretrained(self.model, padding_side="left")


def save_random_7b(folder: Path, tokenizer: str) -> None:
    """Random weights in the shape of deepseek-llm-7b-chat."""
    config = LlamaConfig(
        vocab_size=102400,
        hidden_size=4096,
        intermediate_size=11008,
        num_hidden_layers=30,
        num_attention_heads=32,
        max_position_embeddings=4096,
    )
    torch.manual_seed(0)
    with torch.device(DEVICE):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tokenizer).save_pretrained(folder)
