import re

import pytest
from inspect_ai.tool import ToolFunction, ToolInfo

from inspect_steering import SteeringError
from inspect_steering.models.chat.chat import Chat
from inspect_steering.models.chat.template import user_turn
from inspect_steering.models.chat.tool_formats import TOOL_FORMATS
from inspect_steering.provider.conversation import assistant_message, to_template_tools
from tests.models import tiny_tokenizer
from tests.templates import CALLS, template

KINDS = {"n": "integer", "code": "string", "digits": "string", "flag": "boolean", "items": "array"}
PARAMETERS = {"type": "object", "properties": {name: {"type": kind} for name, kind in KINDS.items()}}
TOOLS = [{"type": "function", "function": {"name": "double", "description": "", "parameters": PARAMETERS}}]
ARGUMENTS = {"n": 4, "code": 'if a < b:\n    print("é, {x}")', "digits": "007", "flag": True, "items": [1, 2]}


def chat_for(name):
    return Chat(tiny_tokenizer(template(call=CALLS[name])))


def written(chat, *calls):
    entries = [{"type": "function", "function": {"name": "double", "arguments": each}} for each in calls]
    turns = [*user_turn("Hi"), {"role": "assistant", "content": "", "tool_calls": entries}]
    return chat.template.render(turns, opened=False).partition("assistant\n")[2].removesuffix("<|end|>")


@pytest.mark.parametrize("name", TOOL_FORMATS)
def test_calls_are_read_back_as_the_template_writes_them(name):
    chat = chat_for(name)
    read = chat.read(written(chat, ARGUMENTS, {"n": 5}), tools=TOOLS)
    assert (read.answer, read.calls) == ("", [("double", ARGUMENTS), ("double", {"n": 5})])
    assert chat.read("It is 8.", tools=TOOLS).calls == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "Qwen's XML",
            "<tool_call>\n<function=double>\n<parameter=n>\n4\n</parameter>\n</function>\n</tool_call>",
        ),
        ("Gemma 4", "<|tool_call>call:double{n:4}<tool_call|>"),
        ("Mistral", '[TOOL_CALLS]double[ARGS]{"n": 4}'),
        ("JSON after a token", '[TOOL_CALLS][{"name": "double", "arguments": "{\\"n\\": 4}"}]'),
    ],
)
def test_a_call_after_some_text_reaches_inspect(name, text):
    message = assistant_message(chat_for(name).read("One moment. " + text, tools=TOOLS), "m")
    assert message.text == "One moment."
    assert [(call.function, call.arguments) for call in message.tool_calls] == [("double", {"n": 4})]


@pytest.mark.parametrize("name", [name for name, each in TOOL_FORMATS.items() if each.is_marked])
def test_a_call_that_was_cut_off_is_a_parse_error_and_no_answer(name):
    chat = chat_for(name)
    text = written(chat, ARGUMENTS)
    message = assistant_message(chat.read(text[: text.index("print")], tools=TOOLS), "m")
    assert (message.text, bool(message.tool_calls[0].parse_error)) == ("", True)


@pytest.mark.parametrize("text", ['{"answer": 3}', '{"name": "Alice"}', "[1, 2"])
def test_an_answer_in_json_is_no_call(text):
    read = chat_for("bare JSON").read(text, tools=TOOLS)
    assert (read.answer, read.calls) == (text, [])


def test_a_format_that_cannot_be_read_is_refused_before_any_call():
    chat = Chat(tiny_tokenizer(template(call="RUN {{ c.name }} WITH {{ c.arguments.values() | join(' ') }}")))
    with pytest.raises(SteeringError, match=r"Cannot read this model's tool calls.*RUN look_up"):
        chat.prompt(user_turn("Hi"), TOOLS)
    assert chat.prompt(user_turn("Hi")).tokens


def test_tool_choice_decides_what_is_offered():
    tools = [ToolInfo(name=name, description="") for name in ("a", "b")]
    offered = [to_template_tools(tools, choice) for choice in ("auto", "none", ToolFunction("b"))]
    assert [[each["function"]["name"] for each in listed] for listed in offered] == [["a", "b"], [], ["b"]]


@pytest.mark.parametrize("name", TOOL_FORMATS)
@pytest.mark.parametrize("code", ["echo '<think>x</think>'", "grep '<think>' f", "grep '</think>' f"])
def test_marks_of_reasoning_in_an_argument_are_text(name, code):
    chat = chat_for(name)
    assert chat.read(written(chat, {"code": code}), tools=TOOLS).calls == [("double", {"code": code})]


@pytest.mark.parametrize("name", TOOL_FORMATS)
def test_half_a_second_call_is_a_parse_error(name):
    chat = chat_for(name)
    text = written(chat, {"n": 4}, {"n": 5})
    assert chat.read(text[: text.rindex("double") + 3], tools=TOOLS).calls is None


@pytest.mark.parametrize("name", [name for name, each in TOOL_FORMATS.items() if each.end])
def test_what_is_said_after_a_call_is_kept(name):
    chat = chat_for(name)
    read = chat.read(written(chat, {"n": 4}) + "\nI notice {something}.", tools=TOOLS)
    assert (read.answer, read.calls) == ("I notice {something}.", [("double", {"n": 4})])


def test_calls_get_a_turn_each_where_the_template_shows_only_one():
    chat = Chat(
        tiny_tokenizer(
            template(call=CALLS["tagged JSON"]).replace("or []", "or [] if each == m.tool_calls[0]")
        )
    )
    calls = [{"type": "function", "function": {"name": "double", "arguments": {"n": n}}} for n in (41, 42)]
    results = [{"role": "tool", "content": text} for text in ("82", "84")]
    prompt = chat.prompt(
        [*user_turn("Hi"), {"role": "assistant", "content": "", "tool_calls": calls}, *results], TOOLS
    )
    assert re.findall(r"\d\d", chat.tokenizer.decode(prompt.tokens)) == ["41", "82", "42", "84"]
    assert "one tool call a turn" in prompt.notes[0]


@pytest.mark.parametrize("name", [name for name, each in TOOL_FORMATS.items() if each.end])
def test_what_is_said_between_two_calls_is_kept(name):
    chat = chat_for(name)
    read = chat.read(
        f"{written(chat, {'n': 4})}\nI notice something.\n{written(chat, {'n': 5})}", tools=TOOLS
    )
    assert (read.answer, read.calls) == ("I notice something.", [("double", {"n": 4}), ("double", {"n": 5})])
