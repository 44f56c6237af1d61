"""Small chat templates of our own, each with one habit of a real family's."""


def template(reply="{{ m.content }}", call="", opening=""):
    """`reply` writes an assistant's message, `call` its tool call `c`, and `opening` ends the prompt."""
    return (
        "{% if tools %}<|start|>tools\n{{ tools | tojson }}<|end|>{% endif %}"
        "{% for m in messages %}<|start|>{{ m.role }}\n{% if m.role == 'assistant' %}"
        + reply
        + "{% for each in m.tool_calls or [] %}{% set c = each.function %}"
        + call
        + "{% endfor %}{% else %}{{ m.content }}{% endif %}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|start|>assistant\n" + opening + "{% endif %}"
    )


def _reasoning(key, opener, closer):
    return f"{{% if m.{key} %}}{opener}{{{{ m.{key} }}}}{closer}{{% endif %}}"


FINAL = "<|channel|>final<|message|>"
# As gpt-oss: every answer stands under a header.
CHANNELS = template(
    _reasoning("thinking", "<|channel|>analysis<|message|>", "<|break|>") + FINAL + "{{ m.content }}"
)
# As Gemma 4.
THOUGHT_CHANNEL = template(_reasoning("reasoning", "<|channel>thought\n", "\n<channel|>") + "{{ m.content }}")
# As R1-Distill: the prompt opens the reasoning, and finished turns drop it.
ALWAYS_THINKS = template("{{ m.content.split('</think>')[-1] }}", opening="<think>\n")
# As Qwen3.
SWITCHED = template(
    "<think>\n{{ m.reasoning_content }}\n</think>\n\n{{ m.content }}",
    opening="{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}",
)
# Marks that no list of ours has.
UNHEARD_OF = template(_reasoning("reasoning_content", "<|muse|>", "<|/muse|>") + "{{ m.content }}")


def _arguments(each, between=""):
    return (
        f"{{% for key, value in c.arguments.items() %}}{each}"
        f"{{% if not loop.last %}}{between}{{% endif %}}{{% endfor %}}"
    )


_JSON = "{{ c.arguments | tojson }}"
_GEMMA_VALUE = '{% if value is string %}<|"|>{{ value }}<|"|>{% else %}{{ value | tojson }}{% endif %}'
_BARE_VALUE = "{{ value if value is string else value | tojson }}"
CALLS = {
    "tagged JSON": "<tool_call>{{ c | tojson }}</tool_call>",
    "Qwen's XML": "<tool_call>\n<function={{ c.name }}>\n"
    + _arguments("<parameter={{ key }}>\n" + _BARE_VALUE + "\n</parameter>")
    + "\n</function>\n</tool_call>",
    "GLM's XML": "<tool_call>{{ c.name }}"
    + _arguments("<arg_key>{{ key }}</arg_key><arg_value>" + _BARE_VALUE + "</arg_value>")
    + "</tool_call>",
    "invoke tags": '<tool_calls><invoke name="{{ c.name }}">'
    + _arguments('<parameter name="{{ key }}">' + _BARE_VALUE + "</parameter>")
    + "</invoke></tool_calls>",
    "Python calls": "<|tool_call_start|>[{{ c.name }}("
    + _arguments("{{ key }}={{ value | tojson }}", ", ")
    + ")]<|tool_call_end|>",
    "Gemma 4": "<|tool_call>call:{{ c.name }}{{ '{' }}"
    + _arguments("{{ key }}:" + _GEMMA_VALUE, ",")
    + "}<tool_call|>",
    "Mistral": "[TOOL_CALLS]{{ c.name }}[ARGS]" + _JSON,
    "Harmony": "<|channel|>commentary to=functions.{{ c.name }} json<|message|>" + _JSON,
    "DeepSeek": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{{ c.name }}<｜tool▁sep｜>"
    + _JSON
    + "<｜tool▁call▁end｜>",
    "JSON after a token": "[TOOL_CALLS][{{ c | tojson }}]",
    "bare JSON": "{{ {'name': c.name, 'parameters': c.arguments} | tojson }}",
}
