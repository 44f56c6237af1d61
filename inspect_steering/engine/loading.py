"""Loading a base model's weights and tokenizer."""

import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import safe_open
from transformers import (
    AutoTokenizer,
    BitsAndBytesConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
)
from transformers.utils import logging
from transformers.utils.quantization_config import Mxfp4Config

from inspect_steering.errors import SteeringError
from inspect_steering.models.architectures import auto_class, quantization_method
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Chat


def choose_device(base: ModelSpec) -> str:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if base.device is None or (base.device == "auto" and accelerator is None):
        return accelerator.type if accelerator else "cpu"
    device = f"cuda:{base.device}" if base.device.isdecimal() else base.device
    allowed = ["cpu", "auto", *([accelerator.type] if accelerator else [])]
    if device.partition(":")[0] not in allowed:
        raise SteeringError(f"device {base.device!r} is not available. Allowed here: {', '.join(allowed)}.")
    return device


def choose_dtype(base: ModelSpec) -> str:
    # Most CPUs multiply half-precision matrices far slower than fp32 ones.
    return base.dtype or ("float32" if choose_device(base) == "cpu" else "auto")


def load_model(base: ModelSpec) -> PreTrainedModel:
    config, device, dtype = base.config(), choose_device(base), choose_dtype(base)
    options: dict[str, Any] = {}
    if base.quantize:
        compute = "bfloat16" if dtype == "auto" else dtype
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=compute
        )
    unpacks = quantization_method(config) == "mxfp4"
    if unpacks and base.quantize:
        raise SteeringError(
            f"{base.name} is stored in MXFP4, which cannot be quantised again. Leave out `quantize`."
        )
    if unpacks:
        # Its packed experts need kernels from the Hub, and take no gradients.
        options["quantization_config"] = Mxfp4Config(dequantize=True)
    logging.disable_progress_bar()
    try:
        model, report = auto_class(config).from_pretrained(
            base.name, dtype=dtype, device_map=device, output_loading_info=True, **base.hub_options, **options
        )
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise _unreadable(base, "weights", error) from error
    if missing := sorted(report["missing_keys"]):
        raise SteeringError(f"{base.name} lacks {len(missing)} weights, such as {missing[0]}.")
    # The experts unpack to bfloat16, whatever type was asked for.
    return (model.to(model.dtype) if unpacks and device != "auto" else model).eval().requires_grad_(False)


def load_tokenizer(base: ModelSpec) -> PreTrainedTokenizerBase:
    try:
        tokenizer = AutoTokenizer.from_pretrained(base.name, **base.hub_options)
        if type(tokenizer).__name__ == "MistralCommonBackend":
            # Chosen wherever mistral-common is installed, though it renders no chat template.
            tokenizer = PreTrainedTokenizerFast.from_pretrained(base.name, **base.hub_options)
    except Exception as error:
        raise _unreadable(base, "tokenizer", error) from error
    return tokenizer


def load_chat(base: ModelSpec, generation_config: Any) -> Chat:
    ends: Any = getattr(generation_config, "eos_token_id", None)
    return Chat(
        load_tokenizer(base),
        ends if isinstance(ends, list) else [ends],
        base.template(),
        base.template_options,
    )


def _unreadable(base: ModelSpec, part: str, error: Exception) -> SteeringError:
    folder = Path(base.name)
    if not folder.is_dir():
        folder = Path(str(try_to_load_from_cache(base.name, "config.json", revision=base.revision))).parent
    if damaged := next(filter(is_damaged, sorted(folder.glob("*.*"))), None):
        return SteeringError(f"{damaged} is damaged or incomplete. Delete it, and download or copy it again.")
    return SteeringError(f"Cannot load the {part} of {base.name}: {' '.join(str(error).split()):.400}")


def is_damaged(file: Path) -> bool:
    try:
        if file.suffix == ".safetensors":
            safe_open(file, "pt")
        elif file.suffix == ".json":
            json.loads(file.read_bytes())
        elif file.suffix == ".bin" and "model" in file.name:
            torch.load(file, map_location="meta", weights_only=True)
    except Exception:
        return True
    return False
