import pytest
from inspect_ai.tool import ToolFunction, ToolInfo

from inspect_steering import SteeringError
from inspect_steering.chat.chat import Chat
from inspect_steering.chat.template import user_turn
from inspect_steering.chat.tool_formats import TOOL_FORMATS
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


def test_an_answer_in_json_is_no_call():
    read = chat_for("bare JSON").read('{"answer": 3}', tools=TOOLS)
    assert (read.answer, read.calls) == ('{"answer": 3}', [])


def test_a_format_that_cannot_be_read_is_refused_before_any_call():
    chat = Chat(tiny_tokenizer(template(call="RUN {{ c.name }} WITH {{ c.arguments.values() | join(' ') }}")))
    with pytest.raises(SteeringError, match=r"Cannot read this model's tool calls.*RUN look_up"):
        chat.prompt(user_turn("Hi"), TOOLS)
    assert chat.prompt(user_turn("Hi")).tokens


def test_tool_choice_decides_what_is_offered():
    tools = [ToolInfo(name=name, description="") for name in ("a", "b")]
    offered = [to_template_tools(tools, choice) for choice in ("auto", "none", ToolFunction("b"))]
    assert [[each["function"]["name"] for each in listed] for listed in offered] == [["a", "b"], [], ["b"]]
