"""Messages and tools as OpenAI's, Anthropic's and ShareGPT's files have them, in Inspect's form."""

import json
from collections.abc import Iterator
from typing import Any

from inspect_steering.files.lists import tidy

Fields = dict[str, Any]

ROLES = {"developer": "system", "human": "user", "gpt": "assistant"}
# For each type of part that holds words: its type in Inspect, and the key of the words.
WORDS = {
    **dict.fromkeys(("text", "input_text", "output_text"), ("text", "text")),
    "refusal": ("text", "refusal"),
    "reasoning": ("reasoning", "reasoning"),
    "thinking": ("reasoning", "thinking"),
}


def with_plain_keys(fields: Fields) -> Fields:
    return {tidy(key).lower(): value for key, value in fields.items()}


def as_tools(tools: Any) -> Iterator[Fields]:
    for tool in json.loads(tools) if isinstance(tools, str) else tools:
        own = tool.get("function", tool)
        schema = own.get("parameters") or own.get("input_schema") or {}
        yield {"name": own["name"], "description": own.get("description") or "", "parameters": schema}


def as_messages(given: Fields) -> Iterator[Fields]:
    """Anthropic's format has calls and their results among a message's parts, so one may give several."""
    fields = with_plain_keys(given)
    role = tidy(fields.get("role") or fields["from"]).lower()
    content: Any = fields.get("content", fields.get("value"))
    calls = list(fields.get("tool_calls") or ())
    if content is None:
        content = "" if calls else fields["refusal"]
    if _is_parts(content):
        results = [part for part in content if part["type"] == "tool_result"]
        for each in results:
            yield {
                "role": "tool",
                "content": _content(each.get("content", "")),
                "tool_call_id": each["tool_use_id"],
            }
        calls += [part | {"arguments": part["input"]} for part in content if part["type"] == "tool_use"]
        content = [part for part in content if part["type"] not in ("tool_use", "tool_result")]
        if results and not content:
            return
    content = _content(content)
    if thought := fields.get("reasoning_content"):
        words = content if isinstance(content, list) else [{"type": "text", "text": content}]
        content = [{"type": "reasoning", "reasoning": thought}, *words]
    yield fields | {
        "role": ROLES.get(role, role),
        "content": content,
        "id": None,
        "tool_calls": [_call(*each) for each in enumerate(calls)] or None,
        "function": fields.get("function", fields.get("name")),
    }


def _is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)


def _content(given: Any) -> str | list[Fields]:
    if _is_parts(given):
        return list(map(_part, given)) or ""
    return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def _part(given: Fields) -> Fields:
    if given["type"] not in WORDS:
        # Whatever it is, it cannot be replayed, and an empty image marks the conversation as such.
        return {"type": "image", "image": ""}
    kind, key = WORDS[given["type"]]
    return {"type": kind, kind: given[key]}


def _call(number: int, call: Fields) -> Fields:
    """In Inspect's own form `function` is the name."""
    given = call.get("function", call)
    function = call | {"name": given} if isinstance(given, str) else given
    found = {"id": call.get("id") or f"call{number:05}", "function": function["name"]}
    arguments = function.get("arguments") or {}
    try:
        return found | {"arguments": json.loads(arguments) if isinstance(arguments, str) else arguments}
    except json.JSONDecodeError as error:
        # Models do write these, and Inspect keeps them in the same way.
        return found | {"arguments": {}, "parse_error": str(error)}
