"""Which base model to load and how, and what its config says. Nothing here loads weights."""

import json
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, read_text, user_path
from inspect_steering.files.settings import Settings, validated
from inspect_steering.models.architectures import context_length, require_quantizer, require_steerable_config
from inspect_steering.models.names import locate

MAX_PROMPT_TOKENS = 131_072
# The arguments that vLLM gets under the same name.
VLLM_ARGS = (
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "max_model_len",
    "gpu_memory_utilization",
    "kv_cache_memory_bytes",
    "max_num_batched_tokens",
)
DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


class ModelSpec(Settings):
    """A base model and its `-M` arguments. Specs that load the same weights share one copy."""

    name: str
    revision: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    device: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] | None = None
    quantize: Literal["4bit"] | None = None
    trust_remote_code: bool = False
    any_base: bool | Literal["vectors"] = False
    chat_template: str | None = None
    enable_thinking: bool | None = None
    batch_size: Annotated[int, Field(gt=0)] | None = None
    # As JSON, so that a spec can be hashed. A dict is taken too.
    chat_template_kwargs: str | None = None
    engine: Literal["embedded", "vllm"] = "embedded"
    tensor_parallel_size: PositiveInt | None = None
    pipeline_parallel_size: PositiveInt | None = None
    max_model_len: PositiveInt | None = None
    gpu_memory_utilization: Annotated[float, Field(gt=0, le=1)] | None = None
    kv_cache_memory_bytes: PositiveInt | None = None
    max_num_batched_tokens: PositiveInt | None = None

    @model_validator(mode="after")
    def _fits_its_engine(self) -> Self:
        if self.engine == "embedded" and self.vllm_options:
            raise ValueError(
                f"{min(self.vllm_options)} is vLLM's option. Add -M engine=vllm, or leave it out."
            )
        if self.engine == "vllm" and self.device:
            raise ValueError("engine=vllm takes no `device`. CUDA_VISIBLE_DEVICES chooses its GPUs.")
        if self.engine == "vllm" and self.quantize:
            raise ValueError(
                "engine=vllm takes no `quantize`. Give it a checkpoint that is stored quantised."
            )
        return self

    @field_validator("name")
    @classmethod
    def _located(cls, name: str) -> str:
        return locate(name)

    @field_validator("chat_template")
    @classmethod
    def _file_located(cls, template: str | None) -> str | None:
        is_file = template and "{" not in template and len(template) < 1000 and user_path(template).is_file()
        return str(user_path(template)) if template and is_file else template

    @field_validator("chat_template_kwargs", mode="before")
    @classmethod
    def _as_json(cls, given: Any) -> str | None:
        options = json.loads(given) if isinstance(given, str) else given
        if not isinstance(options, dict | None):
            raise ValueError('Allowed: a JSON object, such as {"reasoning_effort": "low"}.')
        return json.dumps(options, sort_keys=True) if options else None

    def template(self) -> str | None:
        """The text of `chat_template`, which may name a file."""
        given = self.chat_template
        return read_text(given) if given and "{" not in given and Path(given).is_absolute() else given

    @property
    def template_options(self) -> dict[str, Any]:
        thinking = {} if self.enable_thinking is None else {"enable_thinking": self.enable_thinking}
        return json.loads(self.chat_template_kwargs or "{}") | thinking

    @property
    def vllm_options(self) -> dict[str, Any]:
        return self.model_dump(include=set(VLLM_ARGS), exclude_none=True)

    @property
    def workers(self) -> int:
        """How many processes the model is split over, each with a GPU of its own."""
        return (self.tensor_parallel_size or 1) * (self.pipeline_parallel_size or 1)

    def for_training(self) -> "ModelSpec":
        """The same model on the embedded engine. One that needs several GPUs is spread over them there too."""
        spread = {"device": "auto"} if self.workers > 1 else {}
        return self.model_copy(update={"engine": "embedded"} | dict.fromkeys(VLLM_ARGS) | spread)

    @property
    def hub_options(self) -> dict[str, Any]:
        return {"revision": self.revision, "trust_remote_code": self.trust_remote_code}

    def config(self) -> Any:
        """The model's config. Raises if there is none, or if the model cannot be steered."""
        return _config(self, self._files())

    def shape(self) -> tuple[int, int]:
        """The number of blocks, and the width of the residual stream."""
        text = self.config().get_text_config()
        return text.num_hidden_layers, text.hidden_size

    def generation_config(self) -> Any:
        return _generation_config(self, self._files())

    def context(self) -> int:
        """The most tokens that a row may have. vLLM's `max_model_len` also counts the next token."""
        own = (
            self.max_model_len - 1 if self.max_model_len else context_length(self.config().get_text_config())
        )
        return min(own, MAX_PROMPT_TOKENS)

    def is_named(self, name: str) -> bool:
        """Whether `name` means this model. Two folders must be the same; else the last parts must match."""
        other, own = Path(locate(name)), Path(self.name)
        return other == own if other.is_dir() and own.is_dir() else other.name.lower() == own.name.lower()

    def version(self) -> str:
        """The Hub commit, or for a folder a hash that changes when its files do."""
        return self._files() or _commit(self)

    def _files(self) -> str | None:
        folder = Path(self.name)
        if not folder.is_dir():
            return None
        kinds = (".json", ".jinja", ".safetensors", ".bin", ".model")
        files = sorted(file for file in folder.iterdir() if file.suffix in kinds)
        return "files-" + digest(
            [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        )


def same_signature(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two samples of weights match, within the rounding of any floating-point type."""
    return all(math.isclose(a, b, rel_tol=0.02, abs_tol=1e-5) for a, b in zip(one, other, strict=False))


def as_model_spec(model: str | ModelSpec, **options: Any) -> ModelSpec:
    if isinstance(model, ModelSpec):
        return model
    return validated(ModelSpec, {"name": model.removeprefix("steered/"), **options}, "model arguments")


@lru_cache
def _commit(base: ModelSpec) -> str:
    from huggingface_hub import try_to_load_from_cache

    base.config()
    return Path(str(try_to_load_from_cache(base.name, "config.json", revision=base.revision))).parent.name


@lru_cache
def _generation_config(base: ModelSpec, files: str | None) -> Any:
    from transformers import GenerationConfig

    config = base.config()
    try:
        return GenerationConfig.from_pretrained(base.name, revision=base.revision or "main")
    except OSError:
        return GenerationConfig.from_model_config(config)


@lru_cache
def _config(base: ModelSpec, files: str | None) -> Any:
    from transformers import AutoConfig
    from transformers.utils import find_adapter_config_file

    try:
        config = AutoConfig.from_pretrained(base.name, **base.hub_options)
    except (OSError, ValueError) as error:
        raise SteeringError(
            f"Cannot open the model {base.name!r}. Allowed: a Hub id, or a folder with a config.json. {error}"
        ) from error
    if find_adapter_config_file(base.name, revision=base.revision):
        # transformers would attach that adapter to the weights silently.
        raise SteeringError(
            f"{base.name} holds adapter files (adapter_config.json) beside a model's. Move them to a folder of their "
            "own, and name the model as BASE:ADAPTER."
        )
    require_steerable_config(base.name, config)
    if base.engine == "embedded":
        require_quantizer(base.name, config)
    return config
