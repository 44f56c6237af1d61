"""A baseline for a detector: the base's architecture and tokenizer, with weights that have learnt nothing."""

import copy
from pathlib import Path

import torch

from inspect_steering.architectures import auto_class
from inspect_steering.base import ModelSpec
from inspect_steering.engine.loading import load_tokenizer
from inspect_steering.files.storage import atomic


def with_random_weights(base: ModelSpec, folder: Path, seed: int) -> ModelSpec:
    """Writes that model to `folder`, unless a stopped run left it there."""
    if not folder.exists():
        config = copy.deepcopy(base.config())
        vars(config).pop("quantization_config", None)
        torch.manual_seed(seed)
        model = auto_class(config).from_config(config, trust_remote_code=base.trust_remote_code)
        with atomic(folder) as scratch:
            model.save_pretrained(scratch)
            load_tokenizer(base).save_pretrained(scratch)
    return base.model_copy(update={"name": str(folder), "revision": None})
