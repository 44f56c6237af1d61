"""Working out which blocks another tool's vector file was made for, from its keys and metadata.

A few conventions are understood. If a file mentions a layer in any other way, the user has to give `layer`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from inspect_steering.inputs.fields import plain_key

Layers = tuple[int, ...]

_NUMBERED = re.compile(
    r"(?<![a-z])(?:(?:layers?|blocks?)(?:_idx)?(?:[._\[=:/]|-(?=\d))?|l|h\.|resid_(?:pre|post)_)(-?\d+)(?![a-z\d]|-\d)"
)
_NUMBERS = re.compile(r"[\[(]?(?:['\"]?-?\d+['\"]?(?:, ?|(?=[\])]|$)))+[\])]?")
_LAYER_NOTE = re.compile(r"(?:\w+_)?(?:layer|block)s?(?:_(?:idx|ids?|index|indices|n|num|number|names?))?")
_SITE_NOTE = re.compile(
    r"layer|block|hook|module|site|component|(?<![a-z])act|location|point|node|target|source"
)
# What a model's config says of its shape.
_SHAPE_NOTE = re.compile(
    r"(?:n|num|total|model|max)_?\w*(?:layers|blocks)|\w+_count|layer_types|layer_norm\w*"
)
_MAY_BE_A_LAYER = re.compile(r"layer|block(?![a-z])|depth|resid(?![a-z])|hidden_state|\Al\Z")
_OTHER_SITE = re.compile(
    r"mlp|att(?:n|ention)|resid_mid|layernorm|ln\d|_proj|feed_forward|mixer|hook_[qkvz]\b"
)
_BLOCK_INPUT = re.compile(r"resid_pre|block_input|\d\.input\b")


class Unclear(Exception):
    """The file mentions a layer, but we cannot be sure which one it means."""


def stated_layers(keys: list[str], notes: dict[Any, Any], file_name: str) -> dict[str, Layers]:
    """The blocks that each key's vector is for. Empty if the file mentions no layer."""
    flat = [(name, value) for name, value in _flat(notes) if not _SHAPE_NOTE.fullmatch(name)]
    noted, keyed = _noted(flat), _keyed(keys)
    if noted and keyed and not set(noted) <= set(keyed.values()):
        if sorted(keyed.values()) != list(range(len(noted))):
            raise Unclear("its keys and its notes differ")
        # Keys 0, 1, 2, ... are indices into the metadata's list of layers.
        keyed = {key: noted[number] for key, number in keyed.items()}
    if not (noted or keyed):
        _require_no_hint(keys, flat, plain_key(file_name))
        return {}
    sites = " ".join(value for name, value in flat if _SITE_NOTE.search(name) and " " not in value)
    # A key of one word is a concept, even if that is "attention".
    own_sites = {key: plain_key(key) if re.search(r"[._]", key) else "" for key in keys}
    return {
        key: _outputs((keyed[key],) if key in keyed else noted, f"{sites} {own_sites[key]}") for key in keys
    }


def _flat(notes: dict[Any, Any]) -> Iterator[tuple[str, str]]:
    for name, value in notes.items():
        if isinstance(value, str) and value.startswith("{"):
            with suppress(json.JSONDecodeError):
                value = json.loads(value)
        if isinstance(value, dict):
            yield from _flat(value)
            continue
        text = str(value.tolist() if hasattr(value, "tolist") else value).lower()
        if text not in ("none", "[]"):
            yield plain_key(str(name)), text


def _keyed(keys: list[str]) -> dict[str, int]:
    """The layer that each key names. A bare number counts only if all keys are numbers."""
    if all(re.fullmatch(r"-?\d+", key) for key in keys):
        return {key: int(key) for key in keys}
    return {key: int(found[0]) for key in keys if len(found := _NUMBERED.findall(plain_key(key))) == 1}


def _noted(notes: list[tuple[str, str]]) -> Layers:
    """The layers that the metadata names. Its entries must agree, though one may be a subset of another."""
    stated = {}
    for name, value in notes:
        is_number = _LAYER_NOTE.fullmatch(name) and _NUMBERS.fullmatch(value)
        numbers = re.findall(r"-?\d+", value) if is_number else _NUMBERED.findall(value)
        if numbers and _SITE_NOTE.search(name):
            stated[tuple(map(int, numbers))] = name
    longest = max(stated, key=len, default=())
    if other := next((each for each in stated if not set(each) <= set(longest)), None):
        raise Unclear(f"its notes {stated[longest]} and {stated[other]} differ")
    return longest


def _require_no_hint(keys: list[str], notes: list[tuple[str, str]], file_name: str) -> None:
    def hints(text: str) -> bool:
        return bool(_NUMBERED.search(text) or (_MAY_BE_A_LAYER.search(text) and re.search(r"\d", text)))

    for name, value in notes:
        if hints(value) or (_MAY_BE_A_LAYER.search(name) and not name.endswith("type")):
            raise Unclear(f"its note {name} is {value!r:.60}")
    for key in filter(hints, map(plain_key, keys)):
        raise Unclear(f"its key is {key!r:.60}")
    if _NUMBERED.search(file_name) or re.search(r"layer\D?\d", file_name):
        raise Unclear("only its name gives a layer, and tools count layers in different ways")


def _outputs(layers: Layers, site: str) -> Layers:
    """Convert the layers to blocks whose output is steered. A block's input is the previous one's output."""
    if other := _OTHER_SITE.search(site):
        raise Unclear(f"it was made at {other[0]!r}, and only a block's output can be steered")
    if not _BLOCK_INPUT.search(site):
        return layers
    if 0 in layers:
        raise Unclear("it was made on the embedding")
    return tuple(layer - 1 for layer in layers)
