"""Converting messages and tools from OpenAI's, Anthropic's and ShareGPT's formats to Inspect's."""

import json
from collections.abc import Iterator
from typing import Any

from inspect_steering.inputs.fields import Fields, require_understood, tidy, with_plain_keys

ROLES = {"developer": "system", "human": "user", "gpt": "assistant", "function": "tool"}
REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
# For each type of part that holds words: its type in Inspect, and the key of the words.
WORDS = {
    **dict.fromkeys(("text", "input_text", "output_text"), ("text", "text")),
    "refusal": ("text", "refusal"),
    "reasoning": ("reasoning", "reasoning"),
    "thinking": ("reasoning", "thinking"),
}


_READ = ("role", "from", "content", "value", "refusal", "tool_calls", "function_call", "error")


def as_tools(tools: Any) -> Iterator[Fields]:
    for tool in json.loads(tools) if isinstance(tools, str) else tools:
        own = tool.get("function", tool)
        schema = own.get("parameters") or own.get("input_schema") or {}
        yield {"name": own["name"], "description": own.get("description") or "", "parameters": schema}


def as_messages(given: Fields, source: str) -> Iterator[Fields]:
    """Convert one message. It may give several, as Anthropic's format nests tool results in a message."""
    fields = with_plain_keys(given)
    thought_key = next((key for key in REASONING_KEYS if fields.get(key)), "")
    require_understood(fields, (*_READ, thought_key), f"a message of {source}")
    role = tidy(fields.get("role") or fields["from"]).lower()
    content: Any = fields.get("content", fields.get("value"))
    calls = [*(fields.get("tool_calls") or ()), *filter(None, [fields.get("function_call")])]
    if content in (None, "") and fields.get("refusal"):
        content = fields["refusal"]
    if content is None:
        content = "" if calls or thought_key else fields["refusal"]
    if isinstance(content, list) and role != "tool":
        # Bedrock's parts have no type.
        content = [{"type": next(iter(part), "")} | part for part in content]
    if _is_parts(content):
        results = [part for part in content if part["type"] == "tool_result"]
        for each in results:
            yield {
                "role": "tool",
                "content": _content(each.get("content", "")),
                "tool_call_id": each["tool_use_id"],
                "error": {"type": "unknown", "message": _words(each.get("content", ""))}
                if each.get("is_error")
                else None,
            }
        calls += [part | {"arguments": part["input"]} for part in content if part["type"] == "tool_use"]
        content = [part for part in content if part["type"] not in ("tool_use", "tool_result")]
        if results and not content:
            return
    content = _content(content)
    if thought := fields.get(thought_key):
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


def _words(given: Any) -> str:
    content = _content(given)
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _part(given: Fields) -> Fields:
    if given["type"] not in WORDS:
        # Only text can be replayed. An empty image stands in for the part, so that `is_text` is false.
        return {"type": "image", "image": ""}
    kind, key = WORDS[given["type"]]
    return {"type": kind, kind: given[key]}


def _call(number: int, call: Fields) -> Fields:
    """Convert one tool call. `function` is a dict in OpenAI's format, and the name in Inspect's."""
    given = call.get("function", call)
    function = call | {"name": given} if isinstance(given, str) else given
    found = {"id": call.get("id") or f"call{number:05}", "function": function["name"]}
    arguments = function.get("arguments") or function.get("args") or function.get("parameters") or {}
    try:
        return found | {"arguments": json.loads(arguments) if isinstance(arguments, str) else arguments}
    except json.JSONDecodeError as error:
        # Models do write these, and Inspect keeps them in the same way.
        return found | {"arguments": {}, "parse_error": str(error)}
