"""Inspect's generation settings. Each is honoured, refused or noted, since ignoring one would misreport what ran."""

from typing import Any

from inspect_ai.model import GenerateConfig

from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import SteeringError
from inspect_steering.files.settings import validated
from inspect_steering.protocol import CALL_KEY
from inspect_steering.provider.epochs import current_epoch

_REFUSED = (
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "response_schema",
    "prompt_logprobs",
    "modalities",
)
_NOTED = ("verbosity", "effort", "reasoning_mode", "reasoning_summary")
_TEMPLATE_KEY = "chat_template_kwargs"


def decoding_from(config: GenerateConfig, default_max_tokens: int) -> Decoding:
    for name in _REFUSED:
        if getattr(config, name):
            raise SteeringError(f"steered/ models do not support {name}.")
    for name in ("num_choices", "best_of"):
        if (getattr(config, name) or 1) > 1:
            raise SteeringError(
                f"steered/ models draw one reply a call, so {name} must be 1. Use --epochs for more."
            )
    given = {
        name: value for name in Decoding.model_fields if (value := getattr(config, name, None)) is not None
    }
    return validated(
        Decoding, {"max_tokens": default_max_tokens, "epoch": current_epoch()} | given, "generation settings"
    )


def template_options(config: GenerateConfig) -> dict[str, Any]:
    """The chat template notes those that it has no use for."""
    options = (config.extra_body or {}).get(_TEMPLATE_KEY) or {}
    if not isinstance(options, dict):
        raise SteeringError(f"{_TEMPLATE_KEY} is {options!r:.80}. Allowed: a dict.")
    if config.reasoning_effort == "none":
        return {"enable_thinking": False} | options
    return ({"reasoning_effort": config.reasoning_effort} if config.reasoning_effort else {}) | options


def ignored_settings(config: GenerateConfig) -> list[str]:
    names = [name for name in _NOTED if getattr(config, name)]
    names += [f"extra_body.{key}" for key in config.extra_body or {} if key not in (CALL_KEY, _TEMPLATE_KEY)]
    return [f"steered/ models have no use for `{name}`: it was ignored" for name in names]
