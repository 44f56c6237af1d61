"""Which tokens each position edits, on any template, and that a conversation is one steered run."""

import asyncio
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    get_model,
)
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, solver, system_message
from transformers import DynamicCache

from inspect_steering import Injection, ModelSpec, SteeringError
from inspect_steering.engine import generation
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.rows import Selection, within
from inspect_steering.formats.replies import receipt_of
from inspect_steering.inputs.staging import TOOL_USE
from inspect_steering.models.chat.chat import Chat
from inspect_steering.solvers import steer, steered_generate
from inspect_steering.vectors.positions import select
from inspect_steering.vectors.steering import steering_for
from tests.conftest import ask, run_eval
from tests.models import TEMPLATE, hooked_logits, plain_model, save_tiny_model, tiny_tokenizer
from tests.parity import assert_parity, request_for, use_path
from tests.templates import ALWAYS_THINKS, CHANNELS, SWITCHED, template
from tests.test_reasoning import REPLIES, THOUGHT, saying  # noqa: F401


def turns(*texts):
    return [{"role": role, "content": text} for role, text in (each.split(":", 1) for each in texts)]


CHAT = turns("system:Be brief", "user:user", "assistant:Hello there", "user:Tell me <|end|> about 水")
TRIMS = TEMPLATE.replace("m.content", "m.content | trim")
NO_SYSTEM = "{% for m in messages if m.role != 'system' %}" + TEMPLATE.partition("in messages %}")[2]
TEMPLATES = {
    "usual": TEMPLATE,
    "trims": TRIMS,
    "no system role": NO_SYSTEM,
    "none": None,
    "channels": CHANNELS,
}


def selected(chat, messages, /, **fields):
    """The text of each run of the prompt's tokens."""
    prompt = chat.prompt(messages)
    runs = within(select(Injection(noise=0, **fields), prompt).runs, 0, len(prompt.tokens))
    return [chat.tokenizer.decode(prompt.tokens[run.start : run.stop]) for run in runs]


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_role_has_its_own_text_and_none_of_the_templates(name):
    chat = Chat(tiny_tokenizer(TEMPLATES[name]))

    def texts(**fields):
        return [text.strip() for text in selected(chat, CHAT, **fields)]

    assert texts(position="system") == ["Be brief"]
    assert texts(position="user") == ["user", "Tell me <|end|> about 水"]
    assert texts(position=["system", "user"], messages=[0, -1]) == ["Be brief", "Tell me <|end|> about 水"]
    assert texts(messages=[1]) == texts(text="user") == ["user"]
    assert texts(text="me <|end|>") == ["me <|end|>"]
    assert texts(position="tool") == texts(position="user", messages=[2, 9, -9]) == []
    earlier, current = selected(chat, CHAT, position="assistant")
    assert earlier.startswith(current) and earlier.endswith("Hello there")
    assert current == chat.tokenizer.decode(chat.prompt(CHAT).tokens[-1:])


def test_text_is_its_last_occurrence_among_the_positions_tokens():
    chat, messages = Chat(tiny_tokenizer()), turns("user:fire and fire", "assistant:No fire", "user:Why?")
    prompt = chat.prompt(messages)
    fires = [at for at, token in enumerate(prompt.tokens) if chat.decode([token]) == " fire"]
    assert [
        select(Injection(noise=0, text=" fire", **more), prompt).runs for more in ({"position": "user"}, {})
    ] == [(range(at, at + 1),) for at in fires]
    assert selected(chat, messages, text="No\xa0fire") == ["No fire"]
    with pytest.raises(SteeringError, match="'ice' does not occur"):
        selected(chat, messages, text="ice")


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        (TEMPLATE, "  spaced \n", "  spaced \n"),
        (TRIMS, "  spaced \n", "spaced"),
        (TEMPLATE, "Zq0closesQz Zq7opensQz x", "Zq0closesQz Zq7opensQz x"),
        (TEMPLATE.replace("m.content", "m.content | tojson"), 'say "hi"', 'say \\"hi\\'),
        (
            TEMPLATE.replace("m.content", "m.content.replace('/quiet', '').rstrip()"),
            "Hush now /quiet",
            "Hush now",
        ),
        ("{% if messages[0].content.startswith('!') %}Loud {% endif %}" + TEMPLATE, "!go on", "!go on"),
    ],
)
def test_a_message_is_found_whatever_the_template_does_to_it(source, text, expected):
    (found,) = selected(Chat(tiny_tokenizer(source)), [{"role": "user", "content": text}], position="user")
    # The template's own quotes can share a token with the text's.
    assert found.strip('"') == expected


def test_an_assistants_turn_has_its_tool_calls_and_a_tools_has_its_result():
    chat, messages = Chat(tiny_tokenizer()), [*TOOL_USE, *turns("user:Thanks")]
    call, answer, _ = selected(chat, messages, position="assistant")
    assert call == '\n<tool_call>{"name": "clock", "arguments": {}}</tool_call>'
    assert (answer, selected(chat, messages, position="tool")) == (
        "\nIt is five past two.",
        [TOOL_USE[2]["content"]],
    )


def test_a_begun_reply_is_steered_from_the_token_before_it():
    assert selected(Chat(tiny_tokenizer()), turns("user:Hi", "assistant:Well, I"), position="assistant") == [
        "\nWell, I"
    ]


@pytest.mark.parametrize(
    ("source", "is_kept", "thoughts"),
    [
        (SWITCHED, True, ["Let me see"]),
        (CHANNELS, True, ["Let me see"]),
        (ALWAYS_THINKS, False, [""]),
        (TEMPLATE, False, []),
    ],
)
def test_earlier_reasoning_is_found_or_said_to_be_lost(source, is_kept, thoughts):
    chat = Chat(tiny_tokenizer(source))
    messages = [
        *turns("user:Hi"),
        {"role": "assistant", "content": "Hello", "reasoning": "Let me see"},
        *turns("user:So?"),
    ]
    assert [text.strip() for text in selected(chat, messages, position="reasoning")] == thoughts
    assert chat.prompt(messages).token_map().is_rewritten is not is_kept
    assert selected(chat, messages, position="assistant")[0].endswith("Hello")


@pytest.mark.parametrize("family", REPLIES)
def test_reasoning_alone_is_steered_as_it_is_written(family, saying):  # noqa: F811
    source, reply = REPLIES[family]
    output = ask(saying(source, reply), Injection(concept="fire", position="reasoning"), max_tokens=400)
    chat = Chat(tiny_tokenizer(source))
    tokens = chat.ask("Hello there") + chat.tokenizer.encode(reply)
    (layer,) = receipt_of(output).applied[0].layers
    steered = chat.decode([tokens[at] for at in layer.token_indices]).strip()
    # This tokenizer spells a closer in several tokens, and only the last one shows what it is.
    rest = steered.removeprefix(THOUGHT.strip()).strip()
    assert rest != steered and reply.partition(THOUGHT)[2].strip().startswith(rest) and "No" not in rest


@pytest.mark.parametrize("path", ["tree", "packed"])
def test_steered_reasoning_equals_a_plain_hook_beside_other_rows(saying, path, monkeypatch):  # noqa: F811
    engine = get_engine(ModelSpec(name=saying(SWITCHED, "<think> fire and rain</think> No")))
    use_path(engine, path, monkeypatch)
    rows = [(Injection(noise=1, layer=1, position=position),) for position in ("reasoning", "assistant")]
    reply, _ = generation.generate(
        engine, [request_for(engine, "Hi", row, logprobs=True, max_tokens=40) for row in rows]
    )
    prompt, encode = reply.request.prompt, engine.chat.tokenizer.encode
    start, stop = (len(prompt) + len(encode(text)) for text in ("<think>", "<think> fire and rain</think"))
    edit = replace(reply.request.edits[0], tokens=Selection.span(start, stop))
    logits = hooked_logits(plain_model(engine.base.name), reply.row.tokens, [edit])[len(prompt) - 1 :]
    expected = logits.log_softmax(1).amax(1).tolist()
    assert [each.logprob for each in reply.logprobs] == pytest.approx(expected, abs=2e-3)


ROWS = [
    (),
    (Injection(concept="fire", position="assistant", layer="all", scale="mean_norm", strength=0.2),),
    (Injection(concept="wolf", position=("system", "user"), layer=1),),
    (Injection(concept="gold", messages=[1], layer=0),),
    (Injection(concept="gold", position="tool", layer=0),),
    (Injection(concept="king", text="Hello", layer=(0, 1), op="set", level=(9, -9), strength=0.5),),
    (Injection(concept="rain", position="all", layer=(0, 2), op="cap", level={0: -1, 2: 0.5, 3: 7}),),
    (Injection(noise=2, position="user", layer=1, op="floor", level=6), Injection(concept="war", layer=1)),
]


@pytest.mark.parametrize(
    ("family", "path"), [("llama", "tree"), ("llama", "packed"), ("lfm2", "packed"), ("lfm2", "padded")]
)
def test_each_position_and_operation_equals_a_plain_hook_over_turns(family, path, tmp_path, monkeypatch):
    engine = get_engine(ModelSpec(name=save_tiny_model(tmp_path / family, family)))
    use_path(engine, path, monkeypatch)
    # One pool for all turns, as the provider has.
    monkeypatch.setattr(engine, "new_pool", lambda: engine.pool)
    histories = [[*turns("system:Be brief"), *TOOL_USE, *turns("user:Hello, who are you?")] for _ in ROWS]
    for _ in range(3):
        requests = [request_for(engine, *each, logprobs=True) for each in zip(histories, ROWS, strict=True)]
        replies = assert_parity(engine, plain_model(engine.base.name), requests)
        for history, reply in zip(histories, replies, strict=True):
            history += turns(f"assistant:{reply.text}", "user:Go on")
    assert len({repr(history) for history in histories}) > len(ROWS) / 2
    assert all(reply.row.reused > 20 for reply in replies) == ((family, path) == ("llama", "packed"))


def test_assistant_makes_a_conversation_one_unbroken_steered_run(tmp_path, monkeypatch):
    folder, tokenizer = save_tiny_model(tmp_path / "model"), tiny_tokenizer()
    # Whole words read back as the tokens that were written.
    banned = [n for n in range(len(tokenizer)) if not re.fullmatch(r" [a-z]{4,}", tokenizer.decode([n]))]
    banned += [n for n in range(len(tokenizer)) if tokenizer.encode(tokenizer.decode([n])) != [n]]
    Path(folder, "generation_config.json").write_text(json.dumps({"suppress_tokens": banned}))
    injection = Injection(noise=1, position="assistant", layer=1, scale="absolute", strength=20)
    engine = get_engine(ModelSpec(name=folder))
    (vector,) = steering_for(engine).vectors(injection).values()
    model, cache, cache_key = plain_model(folder), DynamicCache(), engine.weights.cache_key

    def feed(tokens, push):
        hook = model.model.layers[1].register_forward_hook(
            lambda *seen: seen[2] + push * vector / vector.norm()
        )
        logits = model(torch.tensor([tokens]), **{cache_key: cache}).logits[0, -1].detach()
        hook.remove()
        return logits.index_fill(0, torch.tensor(banned), -torch.inf).log_softmax(0)

    async def talk(steering):
        messages, outputs = [], []
        for question in ("Hi", "Why?", "Tell me more"):
            messages.append(ChatMessageUser(content=question))
            config = GenerateConfig(max_tokens=5, logprobs=True, temperature=0)
            outputs.append(
                await steered_generate(get_model(f"steered/{folder}"), messages, steering, None, config)
            )
            messages.append(outputs[-1].message)
        return outputs

    expected, ending = [], ""
    for question in ("Hi", "Why?", "Tell me more"):
        *unsteered, token = tokenizer.encode(f"{ending}<|start|>user\n{question}<|end|><|start|>assistant\n")
        feed(unsteered, 0)
        for _ in range(5):
            best, token = (each.item() for each in feed([token], 20).max(0))
            expected.append(best)
        feed([token], 20)
        ending = "<|end|>"

    def logprobs(outputs):
        return [each.logprob for output in outputs for each in output.choices[0].logprobs.content]

    outputs = asyncio.run(talk(injection))
    assert logprobs(outputs) == pytest.approx(expected, abs=2e-3)
    assert not any("notes" in output.metadata for output in outputs)
    assert outputs[2].metadata["reused_tokens"] >= outputs[1].usage.total_tokens - 1
    first, *later = asyncio.run(talk(injection.replace(position="persistent")))
    assert logprobs([first]) == pytest.approx(expected[:5], abs=2e-3) and "notes" not in first.metadata
    assert logprobs(later) != pytest.approx(expected[5:], abs=2e-3)
    assert "again unsteered" in later[0].metadata["notes"][0]


def test_a_reply_notes_a_template_that_rewrites_earlier_turns(tmp_path):
    messages = [
        ChatMessageUser(content="Hi"),
        ChatMessageAssistant(content="Hello"),
        ChatMessageUser(content="So?"),
    ]
    folder = save_tiny_model(tmp_path / "model", template=template(opening="Sure: "))
    output = ask(folder, Injection(noise=1, position="assistant"), messages)
    assert "rewrites earlier turns" in receipt_of(output).notes[0] == output.metadata["notes"][0]


@solver
def two_turns():
    async def solve(state, generate):
        state = await generate(state)
        state.messages.append(ChatMessageUser(content="And then?"))
        return await generate(state)

    return solve


@pytest.mark.parametrize("cached", [False, True])
def test_a_sample_that_was_never_steered_is_an_error(tiny, cached):
    samples = [Sample([ChatMessageSystem(content="Be brief"), ChatMessageUser(content="Hi")]), Sample("Hi")]
    injection, options = (
        Injection(concept="fire", position="system", layer=1),
        {"max_tokens": 2, "fail_on_error": False},
    )
    runs = [({"injection": injection}, generate(cache=cached))] * (1 + cached) + [({}, steer(injection))]
    for model_args, solve in runs:
        steered, never = run_eval(
            Task(samples, solver=solve), f"steered/{tiny}", model_args=model_args, **options
        ).samples
        assert steered.error is None and receipt_of(steered.output).injected
        assert (
            "No token of this sample was ever steered: none matches position 'system'" in never.error.message
        )


def test_one_turn_with_no_steered_token_says_so(tiny):
    model_args = {"injection": {"concept": "fire", "position": "user", "messages": [2], "layer": 1}}
    (sample,) = run_eval(
        Task([Sample("Hi")], solver=two_turns()), f"steered/{tiny}", model_args=model_args, max_tokens=2
    ).samples
    first, second = (receipt_of(event.output) for event in sample.events if event.event == "model")
    assert (sample.error, first.injected, second.injected) == (None, False, True)
    assert first.notes == ["no token was steered in this turn: none matches position 'user', messages [2]"]


@pytest.mark.parametrize("limit", [{"token_limit": 2}, {"message_limit": 2}])
def test_a_limit_does_not_hide_that_nothing_was_steered(tiny, limit):
    task = Task([Sample("Hi", target="x")], solver=two_turns(), scorer=includes(), **limit)
    errors = [
        run_eval(task, f"steered/{tiny}", model_args={"injection": injection}, max_tokens=2).samples[0].error
        for injection in (
            Injection(noise=1),
            Injection(noise=1, position="tool"),
            [Injection(noise=1, position="tool"), Injection(noise=1, strength=0)],
        )
    ]
    assert errors[0] is None and all("none matches position 'tool'" in each.message for each in errors[1:])


def test_a_sample_with_no_reply_is_no_steered_sample(tiny):
    log = run_eval(
        Task([Sample("Hi")], solver=system_message("Wait")),
        f"steered/{tiny}",
        model_args={"injection": Injection(noise=1)},
    )
    assert "the audited model gave no reply" in log.samples[0].error.message


def test_a_message_that_a_turn_lacks_is_noted(tiny):
    output = ask(tiny, Injection(noise=1, messages=[0, 7], position="user", layer=1))
    assert receipt_of(output).notes == ["this turn has no message 7"]


def test_text_is_found_where_the_template_writes_it_as_json():
    chat = Chat(tiny_tokenizer(TEMPLATE.replace("m.content", "m.content | tojson")))
    assert selected(chat, turns("user:one\ntwo three"), text="one\ntwo") == ["one\\ntwo"]


def test_a_reply_that_the_template_takes_apart_is_said_to_be_rewritten():
    text_last = TEMPLATE.replace(
        "{{ m.content }}",
        "{{ m.content if not m.tool_calls }}{{ messages[loop.index0 - 1].content if m.role == 'tool' }}",
    )
    chat, messages = (
        Chat(tiny_tokenizer(text_last)),
        [TOOL_USE[0], TOOL_USE[1] | {"content": " Wait"}, TOOL_USE[2]],
    )
    call, text = selected(chat, messages, position="assistant", messages=[1])
    assert (call.endswith("</tool_call>"), text, chat.prompt(messages).token_map().is_rewritten) == (
        True,
        " Wait",
        True,
    )
    one_call = Chat(tiny_tokenizer(TEMPLATE.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]")))
    both = [
        TOOL_USE[0],
        TOOL_USE[1] | {"tool_calls": TOOL_USE[1]["tool_calls"] * 2},
        TOOL_USE[2],
        TOOL_USE[2],
    ]
    assert one_call.prompt(both).token_map().is_rewritten
