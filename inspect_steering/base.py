"""Which base model to load and how, and what its config says. Nothing here loads weights."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, user_path
from inspect_steering.files.settings import Settings, validated


def locate(name: str) -> str:
    """A folder's full path if `name` is a folder, else `name` itself, a Hub id."""
    folder = user_path(name)
    return str(folder) if folder.is_dir() else name


class ModelSpec(Settings):
    """A base model and its `-M` arguments. Those that load the same weights share one copy."""

    name: str
    revision: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    device: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] | None = None
    quantize: Literal["4bit"] | None = None
    trust_remote_code: bool = False
    any_base: bool = False
    chat_template: str | None = None
    enable_thinking: bool | None = None
    batch_size: Annotated[int, Field(gt=0)] | None = None

    @field_validator("name")
    @classmethod
    def _located(cls, name: str) -> str:
        return locate(name)

    @property
    def hub_options(self) -> dict[str, Any]:
        return {"revision": self.revision, "trust_remote_code": self.trust_remote_code}

    def config(self) -> Any:
        """The model's config. Raises if there is none, or if it is no decoder's."""
        return _config(self, self._files())

    def shape(self) -> tuple[int, int]:
        """The number of blocks, and the width of the residual stream."""
        text = self.config().get_text_config()
        return text.num_hidden_layers, text.hidden_size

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


# Programs written against the first release use this name.
Base = ModelSpec


def as_model_spec(model: str | ModelSpec, **options: Any) -> ModelSpec:
    if isinstance(model, ModelSpec):
        return model
    return validated(ModelSpec, {"name": model.removeprefix("steered/"), **options}, "model arguments")


def split_name(name: str) -> tuple[str, str | None]:
    """`BASE:ADAPTER` in its parts. The colon after a Windows drive letter parts nothing."""
    base, *adapter = re.split(r"(?<!^[A-Za-z]):", name.removeprefix("steered/"), maxsplit=1)
    return base, adapter[0] if adapter else None


@lru_cache
def _commit(base: ModelSpec) -> str:
    from huggingface_hub import try_to_load_from_cache

    base.config()
    return Path(str(try_to_load_from_cache(base.name, "config.json", revision=base.revision))).parent.name


@lru_cache
def _config(base: ModelSpec, files: str | None) -> Any:
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING, AutoConfig

    try:
        config = AutoConfig.from_pretrained(base.name, **base.hub_options)
    except (OSError, ValueError) as error:
        raise SteeringError(
            f"Cannot open the model {base.name!r}. Allowed: a Hub id, or a folder with a config.json. {error}"
        ) from error
    kind = type(config)
    is_encoder = kind in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    generates = kind in MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in getattr(
        config, "auto_map", {}
    )
    if is_encoder or getattr(config, "is_encoder_decoder", False) or not generates:
        raise SteeringError(
            f"{base.name} is a {config.model_type} model, which cannot be steered. "
            "Allowed: decoder-only language models."
        )
    return config
