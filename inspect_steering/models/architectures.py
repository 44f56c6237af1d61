"""Which checkpoints can be steered, judged by their config before any weights load."""

import sys
from typing import Any

from inspect_steering.errors import SteeringError, several_streams

# The settings by which families give their number of residual streams.
_STREAM_COUNTS = ("altup_num_inputs", "hc_mult", "hc_count")


def auto_class(config: Any) -> Any:
    """The class that loads this model to write text, or None if it is no decoder."""
    import transformers

    kind, own_code = type(config), getattr(config, "auto_map", {})
    is_encoder = kind in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if is_encoder or getattr(config, "is_encoder_decoder", False):
        return None
    if kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in own_code:
        return transformers.AutoModelForCausalLM
    if kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING or "AutoModelForImageTextToText" in own_code:
        return transformers.AutoModelForImageTextToText
    return None


def quantization_method(config: Any) -> str | None:
    stored = getattr(config, "quantization_config", None)
    return stored.get("quant_method", "bitsandbytes") if stored else None


def require_steerable_config(name: str, config: Any) -> None:
    if auto_class(config) is None:
        raise SteeringError(
            f"{name} is a {config.model_type} model, which cannot be steered. Allowed: decoder-only language models."
        )
    if any((getattr(config.get_text_config(), key, None) or 1) > 1 for key in _STREAM_COUNTS):
        raise several_streams(f"{name} ({config.model_type})")


def require_quantizer(name: str, config: Any) -> None:
    """Raise if the checkpoint is quantised in a way that transformers cannot run here."""
    from transformers.quantizers import AutoHfQuantizer

    method = quantization_method(config)
    if method is None or method == "mxfp4":
        return
    try:
        AutoHfQuantizer.from_config(
            dict(config.quantization_config), pre_quantized=True
        ).validate_environment(device_map=None)
    except Exception as error:
        raise SteeringError(
            f"{name} is quantised with {method.upper()}, which cannot run here: {' '.join(str(error).split()):.300} "
            "Use the unquantised checkpoint, with -M quantize=4bit if it does not fit."
        ) from error


def context_length(config: Any) -> int:
    stated = getattr(config, "max_position_embeddings", None) or sys.maxsize
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") != "yarn":
        return stated
    # Checkpoints that are stretched by YaRN often keep the length that they were trained at.
    return max(
        stated, int((rope.get("factor") or 1) * (rope.get("original_max_position_embeddings") or stated))
    )
