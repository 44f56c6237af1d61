"""YAML settings, validated with messages that name the value and what is allowed."""

import json
from collections import Counter
from collections.abc import Hashable
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.paths import read_text, require_unicode

MAX_YAML_VALUES = 200_000
# Parsing takes some seconds a megabyte.
MAX_YAML_BYTES = 2**20


class Settings(BaseModel):
    """A frozen value that refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) and cls.model_config["extra"] == "forbid" else ():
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

    def construct_document(self, node: yaml.Node) -> Any:
        if _expanded_size(node, {}) > MAX_YAML_VALUES:
            raise yaml.YAMLError(
                f"with its aliases written out it has over {MAX_YAML_VALUES:,} values, the limit"
            )
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := next((key for key, count in keys.items() if count > 1), None):
            raise yaml.YAMLError(f"the key {twice!r} is given twice")
        mapping = super().construct_mapping(node, deep=True)
        merged = mapping.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise yaml.YAMLError("`<<` takes a mapping or a list of them")
            mapping = source | mapping
        for key, value in node.value:
            is_null = isinstance(value, yaml.ScalarNode) and not value.style and value.value in ("null", "~")
            if is_null and not (
                key.value == "concept" and value.value == "null" and not _names_a_vector(mapping)
            ):
                mapping[key.value] = None
        return mapping


def _expanded_size(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if node not in known:
        children = node.value if isinstance(node, yaml.SequenceNode) else chain.from_iterable(node.value)
        known[node] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[node]


def _names_a_vector(mapping: dict[Hashable, Any]) -> bool:
    """Whether `noise` or `vectors` is set. Then `concept: null` means no concept, not the word "null"."""
    return any(mapping.get(key) not in (None, "null", "~") for key in ("noise", "vectors"))


def read_yaml(path: str | Path) -> Any:
    try:
        require_unicode(content := yaml.load(read_text(path, MAX_YAML_BYTES), _TextLoader), path)
        return content
    except yaml.YAMLError as error:
        raise SteeringError(f"{path} is not valid YAML: {error}") from None
    except RecursionError:
        raise SteeringError(f"{path} is nested too deeply, or refers to itself.") from None


def read_json(path: str | Path) -> Any:
    try:
        require_unicode(content := json.loads(read_text(path)), path)
        return content
    except json.JSONDecodeError as error:
        raise SteeringError(f"{path} is not valid JSON: {error}") from None
    except RecursionError:
        raise SteeringError(f"{path} is nested too deeply.") from None
