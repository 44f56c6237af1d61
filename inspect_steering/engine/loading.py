"""Loading a base model's weights and tokenizer."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig, PreTrainedModel
from transformers.utils import logging

from inspect_steering.base import ModelSpec
from inspect_steering.engine.chat import Chat
from inspect_steering.errors import SteeringError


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
    base.config()
    device, dtype = choose_device(base), choose_dtype(base)
    options: dict[str, Any] = {}
    if base.quantize:
        compute = "bfloat16" if dtype == "auto" else dtype
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=compute
        )
    logging.disable_progress_bar()
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            base.name, dtype=dtype, device_map=device, output_loading_info=True, **base.hub_options, **options
        )
    except OSError as error:
        raise SteeringError(f"Cannot load the weights of {base.name}: {error}") from error
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise SteeringError(f"{base.name} lacks {len(missing)} weights, such as {missing[0]}.")
    return model.eval().requires_grad_(False)


def load_chat(base: ModelSpec, model: PreTrainedModel) -> Chat:
    tokenizer = AutoTokenizer.from_pretrained(base.name, **base.hub_options)
    ends: Any = getattr(model.generation_config, "eos_token_id", None)
    return Chat(
        tokenizer, ends if isinstance(ends, list) else [ends], base.chat_template, base.enable_thinking
    )
