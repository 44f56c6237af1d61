"""Tidying the fields of a user's file, and refusing those that would be ignored by mistake."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import MAX_TEXT_CHARACTERS

Fields = dict[str, Any]

SYSTEM_KEYS = ("system", "system_prompt", "system_message")
# The last word of a field's name says what it is: `system_prompt` is a prompt, and `prompt_id` an id.
_FOR_THE_MODEL = re.compile(
    "prompt|question|query|system|instruction|input|context|message|conversation|history|turn|user|assistant|persona|"
    "prefix|prefill|suffix|positive|negative|choice|option|tool|call|reasoning|thinking|thought|image|audio|video|"
    "channel|template|passage|sys|[a-j]"
)
_FOR_PEOPLE = re.compile(
    "id|name|title|note|comment|description|explanation|rationale|source|url|licen[cs]e|author|category|topic|tag|"
    "label|type|kind|trait|concept|split|score|date|time|timestamp|model|meta|metadata|usage|annotation|logprob"
)
# Four words, or a run of a script that is written with no spaces.
_PROSE = re.compile(r"(?:\s+\S+){3}|[\u0e00-\u0eff\u3040-\u9fff]{6}")


def tidy(text: str) -> str:
    return (
        unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\xa0", " ").strip("\u200b").strip()
    )


def checked_text(text: str, source: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise SteeringError(f"{source} has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}")
    return tidy(text)


def plain_key(key: str) -> str:
    """Normalise a field's name: `System Prompt` and `systemPrompt` become `system_prompt`."""
    return re.sub(r" |(?<=[a-z])(?=[A-Z][a-z])", "_", tidy(key)).lower()


def with_plain_keys(fields: Fields) -> Fields:
    return {plain_key(key): value for key, value in fields.items()}


def is_filled(value: Any) -> bool:
    return bool(tidy(value) if isinstance(value, str) else value)


def system_turns(fields: Fields) -> list[Fields]:
    return [{"role": "system", "content": fields[key]} for key in SYSTEM_KEYS if is_filled(fields.get(key))]


def require_understood(fields: Fields, understood: Collection[str], source: str, advice: str = "") -> None:
    """Raise if a field that we do not read seems to hold text meant for the model.

    Ids, labels, notes, and copies of a field that is read are allowed.
    """
    for name, value in fields.items():
        if name in understood or not is_filled(value):
            continue
        *others, word = re.split(r"[\W_\d]+", name.rstrip("_0123456789").removesuffix("s"))
        is_number = word != word[:1] and re.fullmatch(r"[\d.]+", str(value)[:30])
        texts = _texts(value)
        prose = [text for text in texts if _PROSE.search(text)]
        if (
            is_number
            or _FOR_PEOPLE.fullmatch(word)
            or not (prose or _FOR_THE_MODEL.fullmatch(word) or "system" in others)
        ):
            continue
        read = "\n".join(_texts([fields.get(key) for key in understood]))
        if not all(len(text) > 3 and text in read for text in prose or texts):
            raise SteeringError(
                f"{source} has {name!r}, which would not reach the model. "
                f"{advice or 'Move its text into a field that is read'}, or rename it to 'note'"
            )


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in _texts(each)]
    return [tidy(value)] if isinstance(value, str) else []
