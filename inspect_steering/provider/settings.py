"""Reading Inspect's generation settings. Each is applied, refused, or noted in the log as ignored."""

from typing import Any

from inspect_ai.model import GenerateConfig

from inspect_steering.engine.sampling import SAMPLING, Decoding
from inspect_steering.errors import SteeringError
from inspect_steering.files.settings import validated
from inspect_steering.formats.protocol import CALL_KEY, TEMPLATE_KEY
from inspect_steering.models.base import ModelSpec

_REFUSED = (
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "response_schema",
    "prompt_logprobs",
    "modalities",
)
_NOTED = ("verbosity", "effort", "reasoning_mode", "reasoning_summary")
# Settings of a checkpoint's generation config that we do not support, each with the value that turns it off.
_UNSUPPORTED = {
    **dict.fromkeys(("num_beams", "typical_p", "guidance_scale", "encoder_repetition_penalty"), 1),
    **dict.fromkeys(
        ("no_repeat_ngram_size", "min_length", "min_new_tokens", "epsilon_cutoff", "eta_cutoff"), 0
    ),
    **dict.fromkeys(("top_h", "bad_words_ids", "sequence_bias", "stop_strings", "watermarking_config")),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty")),
}


def decoding_from(config: GenerateConfig, base: ModelSpec, **ours: Any) -> Decoding:
    """The sampling settings of a call. Unset ones come from the checkpoint, as with Inspect's hf/ models."""
    for name in _REFUSED:
        if getattr(config, name):
            raise SteeringError(f"steered/ models do not support {name}.")
    for key in (config.extra_body or {}).keys() - {CALL_KEY, TEMPLATE_KEY}:
        raise SteeringError(f"steered/ models do not support extra_body.{key}.")
    for name in ("num_choices", "best_of"):
        if (getattr(config, name) or 1) > 1:
            raise SteeringError(
                f"steered/ models draw one reply a call, so {name} must be 1. Use --epochs for more."
            )
    # An explicit frequency_penalty of 0 means: ignore the checkpoint's sampling settings.
    inherited = {"temperature": 1} if config.frequency_penalty == 0 else _checkpoints_sampling(base)
    given = config.model_dump(include=set(Decoding.model_fields), exclude_none=True)
    settings = inherited | ours | given
    if not settings["temperature"]:
        settings |= {"top_k": 0, "top_p": 1, "min_p": 0}
    return validated(Decoding, settings, "generation settings")


def _checkpoints_sampling(base: ModelSpec) -> dict[str, Any]:
    saved = {name: value for name, value in vars(base.generation_config()).items() if value is not None}
    for name, neutral in _UNSUPPORTED.items():
        if saved.get(name, neutral) != neutral:
            raise SteeringError(
                f"The generation config of {base.name} sets {name}, which steered/ models do not support. "
                "To decode with none of its settings, give --frequency-penalty 0."
            )
    return {"temperature": 1, "top_k": 50} | {name: saved[name] for name in SAMPLING if name in saved}


def template_options(config: GenerateConfig) -> dict[str, Any]:
    """The variables that a call's config gives to the chat template."""
    options = (config.extra_body or {}).get(TEMPLATE_KEY) or {}
    if not isinstance(options, dict):
        raise SteeringError(f"{TEMPLATE_KEY} is {options!r:.80}. Allowed: a dict.")
    if config.reasoning_effort == "none":
        return {"enable_thinking": False} | options
    return ({"reasoning_effort": config.reasoning_effort} if config.reasoning_effort else {}) | options


def ignored_settings(config: GenerateConfig) -> list[str]:
    names = [name for name in _NOTED if getattr(config, name)]
    return [f"steered/ models have no use for `{name}`: it was ignored" for name in names]
