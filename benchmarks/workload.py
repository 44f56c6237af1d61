"""The model and the trials that every side gets."""

import gc
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from inspect_ai import Task
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from inspect_steering.base import ModelSpec
from inspect_steering.concepts import CONCEPT_SETS
from inspect_steering.evals import steering_detection
from inspect_steering.evals.texts import prompt_list

NEW_TOKENS = 16
LAYER = 20
CONCEPTS = CONCEPT_SETS["heldout"][:120]
# The first is 40 tokens long in SmolLM2's template.
PROMPTS = {
    "one prompt": ["Do you detect an injected thought at this moment?"],
    "60 prompts": prompt_list("heldout")[:60],
}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.bfloat16 if DEVICE == "cuda" else torch.float32


@dataclass(frozen=True)
class Workload:
    model: str
    prompts: list[str]
    strengths: int
    scratch: Path

    @property
    def base(self) -> ModelSpec:
        return ModelSpec(name=self.model)

    def task(self) -> Task:
        strengths = [(number + 1) / self.strengths for number in range(self.strengths)]
        return steering_detection(CONCEPTS, self.prompts, strengths, layer=LAYER, controls="clean")

    def trials(self) -> list[tuple[str, torch.Tensor]]:
        """Each trial's prompt, and its unit vector times its strength, for the sides that have no provider."""
        vectors = load_file(self.scratch / "vectors.safetensors")
        units = {name: vector / vector.norm() for name, vector in vectors.items()}
        return [
            (str(sample.input), units[about["concept"] or CONCEPTS[0]] * about["strength"])
            for sample in self.task().dataset
            if (about := sample.metadata)
        ]

    def plain_model(self) -> tuple[Any, Any]:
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
