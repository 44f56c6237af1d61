"""YAML settings, validated with messages that name the value and what is allowed."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.paths import read_text


class Settings(BaseModel):
    """A frozen value that refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {one_of(key, cls.model_fields)}")
        return given


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], given: object, source: object) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise SteeringError(f"{source}: {'; '.join(map(_explain, error.errors()))}") from None


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict):
        return f"{key}: {message}" if key else message
    return f"{key or 'the content'} is {problem['input']!r:.80}. {message}"


class _TextLoader(yaml.BaseLoader):
    """Reads every scalar as text, so that `concept: no` stays a word. Pydantic converts the numbers."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise yaml.YAMLError(f"the key {key!r} is given twice")
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            is_null = isinstance(value, yaml.ScalarNode) and not value.style and value.value in ("null", "~")
            if is_null and not (
                key.value == "concept" and value.value == "null" and not _names_a_vector(mapping)
            ):
                mapping[key.value] = None
        return mapping


def _names_a_vector(mapping: dict[Hashable, Any]) -> bool:
    """Beside a seed or a file, `concept: null` is how programs write "none". Alone it can only be the word."""
    return any(mapping.get(key) not in (None, "null", "~") for key in ("noise", "vectors"))


def read_yaml(path: str | Path) -> Any:
    try:
        return yaml.load(read_text(path), _TextLoader)
    except yaml.YAMLError as error:
        raise SteeringError(f"{path} is not valid YAML: {error}") from None
