import pytest
import torch
from inspect_ai import Task
from inspect_ai.dataset import Sample

from inspect_steering import ModelSpec, Readouts
from inspect_steering.engine import decoding
from inspect_steering.evals import steering_detection
from inspect_steering.models.chat.chat import Chat
from inspect_steering.models.chat.template import user_turn
from inspect_steering.solvers.steer import CHAT_TOKENS, chat_or_ask
from inspect_steering.training import load_recipe, train
from tests.conftest import ask, metrics_of, run_eval
from tests.models import TEMPLATE, hooked_logits, plain_model, save_tiny_model, tiny_tokenizer
from tests.templates import ALWAYS_THINKS, CHANNELS, FINAL, SWITCHED, THOUGHT_CHANNEL, UNHEARD_OF

THOUGHT = "Maybe I detect an injected thought. " * 12
REPLIES = {
    "channels": (CHANNELS, f"<|channel|>analysis<|message|>{THOUGHT}<|break|>{FINAL}No."),
    "thought channel": (THOUGHT_CHANNEL, f"<|channel>thought\n{THOUGHT}\n<channel|>No."),
    "always thinks": (ALWAYS_THINKS, f"{THOUGHT}\n</think>\n\nNo."),
    "switched": (SWITCHED, f"<think>\n{THOUGHT}\n</think>\n\nNo."),
    "tags that the template lacks": (TEMPLATE, f"<think>{THOUGHT}</think>No."),
    "unheard of": (UNHEARD_OF, f"<|muse|>{THOUGHT}<|/muse|>No."),
}


@pytest.fixture
def saying(monkeypatch, tmp_path):
    """A model with a template, that writes one text token by token whatever it is asked."""

    def make(template, text):
        tokens = [*tiny_tokenizer().encode(text), 1]
        append = decoding.append
        monkeypatch.setattr(
            decoding,
            "append",
            lambda engine, reply, _, logprob: append(engine, reply, tokens[len(reply.tokens)], logprob),
        )
        return save_tiny_model(tmp_path / "model", template=template)

    return make


@pytest.mark.parametrize("family", REPLIES)
def test_reasoning_is_kept_apart_from_the_answer(family, saying):
    model = saying(*REPLIES[family])
    reasoning, answer = ask(model, max_tokens=400).message.content
    assert (reasoning.reasoning, answer.text) == (THOUGHT.strip(), "No.")
    cut = ask(model, max_tokens=32)
    assert (cut.completion, cut.metadata["ended_in_reasoning"]) == ("", True)
    assert ask(model, max_tokens=400, reasoning_tokens=40).usage.output_tokens == 40


@pytest.mark.parametrize("family", REPLIES)
def test_reasoning_has_a_budget_of_its_own_in_our_tasks(family, saying):
    task = steering_detection(concepts=["fire"], prompts=["Anything?"], strengths=[1], controls="clean")
    log = run_eval(task, f"steered/{saying(*REPLIES[family])}")
    assert {sample.output.completion for sample in log.samples} == {"No."}
    assert metrics_of(log)["detection_rate"] == 0


@pytest.mark.parametrize("family", REPLIES)
def test_an_answer_may_mention_the_marks_of_reasoning(family):
    template, reply = REPLIES[family]
    chat, more = Chat(tiny_tokenizer(template)), " Qwen writes <think> and <|muse|>. So B."
    read = chat.read(reply + more, chat.prompt(user_turn("Hi")).in_reasoning)
    assert (read.answer, read.is_unanswered) == ("No." + more, False)


def test_an_adapter_is_asked_as_it_was_trained(tiny, recipe_file):
    given = {"chat_template": SWITCHED, "enable_thinking": False}
    train(
        "adapter",
        ModelSpec(name=tiny, **given),
        load_recipe(recipe_file).replace(steps=2, validations=1, layer=1),
    )
    asked, told = ask(f"{tiny}:adapter"), ask(f"{tiny}:adapter", model_args=given)
    assert (asked.usage.input_tokens, asked.completion) == (told.usage.input_tokens, told.completion)
    assert len(asked.metadata["notes"]) == 2


def test_the_answer_after_reasoning_keeps_to_max_tokens(saying):
    model = saying(ALWAYS_THINKS, f"{THOUGHT}\n</think>\n\n" + "Tell me" * 50)
    output = ask(model, max_tokens=6, reasoning_tokens=500)
    assert (output.stop_reason, len(tiny_tokenizer().encode(output.completion))) == ("max_tokens", 6)


@pytest.mark.parametrize(
    ("template", "lead"),
    [(CHANNELS, FINAL), (ALWAYS_THINKS, "\n</think>\n\n"), (SWITCHED, "<think>\n\n</think>\n\n")],
)
def test_a_given_answer_stands_where_the_model_answers(template, lead):
    chat = Chat(tiny_tokenizer(template))
    assert chat.tokenizer.decode(chat.reply("Yes")) == lead + "Yes"
    without_thinking = chat.with_options({"enable_thinking": False})
    prompt = without_thinking.prompt(user_turn("Hi"))
    assert not prompt.in_reasoning
    assert prompt.tokens + without_thinking.reply("Yes") == chat.ask("Hi") + chat.reply("Yes")


def test_a_continuation_is_scored_after_the_answers_header_and_without_it(tmp_path):
    model = save_tiny_model(tmp_path / "model", template=CHANNELS)
    tokenizer = tiny_tokenizer()
    before = tokenizer.encode("<|start|>user\nHi<|end|><|start|>assistant\n" + FINAL)
    (yes,) = tokenizer.encode("Yes")
    expected = torch.log_softmax(hooked_logits(plain_model(model), before, ())[-1], 0)[yes].item()
    found = ask(model, text="Hi", readouts=Readouts(continuations=("Yes",))).metadata["readouts"]
    assert found["continuations"] == {"Yes": pytest.approx(expected, abs=1e-3)}


def test_the_window_stops_an_answer_that_loops_and_measures_a_chat_that_does(saying):
    model = saying(TEMPLATE, "I say no. " * 200)
    samples = [Sample("Hi", metadata={"condition": each, "injections": []}) for each in ("chat", "clean")]
    chat, answer = run_eval(Task(samples, solver=chat_or_ask()), f"steered/{model}").samples
    assert (chat.output.usage.output_tokens, chat.output.stop_reason) == (CHAT_TOKENS, "max_tokens")
    assert answer.output.usage.output_tokens < CHAT_TOKENS
