"""The formats in which models write tool calls, and a parser for each.

Transformers' response templates cannot replace these. They read a call that was cut off as a whole one or as
plain text, few tokenizers ship one, and in 5.17 they cannot parse Python calls.
"""

import ast
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

# A function's name and its arguments.
ParsedCall = tuple[str, dict[str, Any]]
# For each tool, the JSON schema of each of its parameters.
Schemas = Mapping[str, Mapping[str, Any]]
Reader = Callable[[str, Schemas], Iterator[ParsedCall | str]]

_JSON = json.JSONDecoder(strict=False)
_WORDS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class ToolFormat:
    """One family's format.

    Attributes:
        start: A pattern for where the calls start. Text before it is the answer.
        read: Yields the calls from there on, and any text between them. It raises if one is malformed.
        tag: Identifies the format in the instructions or vocabulary of a template that renders no calls.
        write: Writes earlier turns' calls for such a template.
        is_marked: A match of `start` is surely a call. Bare JSON may be an ordinary answer.
        end: A pattern for where a call ends, if the answer can go on after one.
    """

    start: str
    read: Reader
    tag: str | None = None
    write: Callable[[list[ParsedCall]], str] | None = None
    is_marked: bool = True
    end: str | None = None


def _json_objects(text: str, schemas: Schemas) -> Iterator[ParsedCall | str]:
    """`{"name": ..., "arguments": ...}`, with anything between them."""
    at = 0
    while (start := text.find("{", at)) >= 0:
        yield text[at:start]
        entry, at = _JSON.raw_decode(text, start)
        arguments = next((entry[key] for key in ("arguments", "parameters", "args") if key in entry), None)
        if arguments is None and entry.keys() - {"name", "tool_name"}:
            raise ValueError("no arguments")
        name = entry["name"] if "name" in entry else entry["tool_name"]
        yield name, dict(json.loads(arguments) if isinstance(arguments, str) else arguments or {})
    yield text[at:]


def _name_then_json(mark: str, rest: str) -> Reader:
    def read(text: str, schemas: Schemas) -> Iterator[ParsedCall]:
        at, pattern = 0, re.compile(mark + rest + r"\s*", re.DOTALL)
        while found := pattern.search(text, at):
            arguments, at = _JSON.raw_decode(text, found.end())
            yield found[1], dict(arguments)
        if re.search(mark, text[at:]):
            raise ValueError("half a call")

    return read


def _markup(call: str, call_end: str, argument: str) -> Reader:
    """A reader for XML-like calls, in which each argument is bare text between tags."""

    def read(text: str, schemas: Schemas) -> Iterator[ParsedCall]:
        parts = re.split(call, text)[1:]
        for name, rest in zip(parts[::2], parts[1::2], strict=True):
            body, _ = re.split(call_end, rest, maxsplit=1)
            pairs = re.findall(argument, body, re.DOTALL)
            if re.sub(argument, "", body, flags=re.DOTALL).strip():
                raise ValueError("text between the arguments")
            if any(re.search("\n" + argument.partition("(")[0], value) for _, value in pairs):
                raise ValueError("an argument that is never closed")
            yield name, {key: _typed(value, schemas.get(name, {}).get(key, {})) for key, value in pairs}

    return read


def _typed(text: str, schema: Mapping[str, Any]) -> Any:
    """Convert an argument's text to its type. Only the tool's schema tells the string "7" from the number."""
    kinds = [kind for each in schema.get("anyOf", [schema]) for kind in _listed(each.get("type"))]
    if "string" in kinds and not ("null" in kinds and text.strip() in ("null", "None")):
        return text
    try:
        return _literal(ast.parse(text.strip(), mode="eval").body, text.strip())
    except (SyntaxError, ValueError):
        return text


def _listed(kind: Any) -> list[Any]:
    return kind if isinstance(kind, list) else [kind]


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_WORDS[node.id]) if node.id in _WORDS else node


def _literal(node: ast.expr, source: str) -> Any:
    """Parse a value as JSON or else as a Python literal, which escapes text differently. No code is run."""
    try:
        return _JSON.decode(ast.get_source_segment(source, node) or "")
    except ValueError:
        return ast.literal_eval(_JsonWords().visit(node))


def _python_calls(text: str, schemas: Schemas) -> Iterator[ParsedCall]:
    """`f(x=1)` between tags, in a list or one a line."""
    for source in re.findall(
        r"<(?:\|tool_call_start\||function_calls)>\s*(.*?)\s*(?:<\|tool_call_end\|>|</function_calls>|\Z)",
        text,
        re.DOTALL,
    ):
        for line in ast.parse(source).body:
            value: Any = getattr(line, "value", None)
            for call in getattr(value, "elts", [value]):
                if call.args:
                    raise ValueError("an argument without a name")
                yield (
                    ast.unparse(call.func),
                    {each.arg: _literal(each.value, source) for each in call.keywords},
                )


def _gemma_calls(text: str, schemas: Schemas) -> Iterator[ParsedCall]:
    """JSON with bare keys, and a token of its own for quotes."""
    for piece in text.split("<|tool_call>call:")[1:]:
        name, _, rest = piece.partition("{")
        parts = ("{" + rest).split('<|"|>')
        written = "".join(
            json.dumps(part)
            if is_text % 2
            else re.sub(r'([{,]\s*)([^\s{}\[\],:"][^{}\[\],:"]*):', r'\1"\2":', part)
            for is_text, part in enumerate(parts)
        )
        yield name, dict(_JSON.raw_decode(written)[0])


def _write_json(calls: list[ParsedCall]) -> str:
    entries = (
        json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False) for name, arguments in calls
    )
    return "\n".join(f"<tool_call>\n{entry}\n</tool_call>" for entry in entries)


def _write_python(calls: list[ParsedCall]) -> str:
    written = (
        f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        for name, arguments in calls
    )
    return f"<|tool_call_start|>[{', '.join(written)}]<|tool_call_end|>"


_HARMONY_START = r"(?:(?:<\|start\|>assistant)?<\|channel\|>\w+|<\|start\|>assistant|\A) ?to=(?=[\w.-]+[\s<])"
TOOL_FORMATS = {
    "tagged JSON": ToolFormat("<tool_call>", _json_objects, "<tool_call>", _write_json, end="</tool_call>"),
    "Qwen's XML": ToolFormat(
        "<tool_call>|<function=",
        _markup(r"<function=([^>]+)>", "</function>", r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>"),
        end="</tool_call>",
    ),
    "GLM's XML": ToolFormat(
        "<tool_call>",
        _markup(
            r"<tool_call>\s*([^<\s]+)",
            "</tool_call>",
            r"<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>",
        ),
        end="</tool_call>",
    ),
    "invoke tags": ToolFormat(
        r"(?:<\|\w+\|>)*(?:assistant)? ?(?:to=\S+<\|message\|>)?<[^<>]*(?:calls|tool_call)>",
        _markup(
            r'<[^<>/]*invoke name="([^"]+)">',
            r"</[^<>]*invoke>",
            r'<[^<>/]*parameter name="([^"]+)"[^>]*>(.*?)</[^<>]*parameter>',
        ),
        end="</[^<>]*(?:calls|tool_call)>",
    ),
    "Python calls": ToolFormat(
        r"<\|tool_call_start\|>|<function_calls>",
        _python_calls,
        "<|tool_call_start|>",
        _write_python,
        end=r"<\|tool_call_end\|>|</function_calls>",
    ),
    "Gemma 4": ToolFormat(r"<\|tool_call>", _gemma_calls, end=r"<tool_call\|>(?:<\|tool_response>)?"),
    "Mistral": ToolFormat(
        r"\[TOOL_CALLS\]",
        _name_then_json(r"\[TOOL_CALLS\]", r"([^\[\s]+)(?:\[CALL_ID\]\w+)?\[ARGS\]"),
        end="}",
    ),
    "Harmony": ToolFormat(
        _HARMONY_START, _name_then_json("to=", r"(?:functions\.)?([^\s<]+).*?<\|message\|>")
    ),
    "DeepSeek": ToolFormat(
        "<｜tool▁calls?▁begin｜>",
        _name_then_json(
            "<｜tool▁call▁begin｜>", r"(?:function<｜tool▁sep｜>)?([^\s<]+)(?:<｜tool▁sep｜>|\s*```json)"
        ),
        end="<｜tool▁call▁end｜>(?:<｜tool▁calls▁end｜>)?",
    ),
    "JSON after a token": ToolFormat(
        r"\[TOOL_CALLS\]|<\|(?:tool_call|START_ACTION)\|>|(?:<\|\w+\|>)*[\w.-]*<\|content_invoke_tool_json\|>",
        _json_objects,
    ),
    "bare JSON": ToolFormat(
        r"\A\s*(?:<\|python_tag\|>|```(?:json|tool_call)?)?\s*[\[{]", _json_objects, is_marked=False
    ),
}
