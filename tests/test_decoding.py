"""With no steering, a user's task is decoded as Inspect's hf/ models decode it."""

import asyncio

import pytest
import torch
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, GenerateConfig, get_model, get_model_info
from inspect_ai.solver import assistant_message, generate, solver, user_message
from transformers import GenerationConfig

from inspect_steering import Injection, SteeringError
from inspect_steering.evals import steering_detection
from inspect_steering.formats.replies import receipt_of
from tests.conftest import ask, run_eval
from tests.models import plain_model, save_tiny_model, tiny_tokenizer


def checkpoint(folder, **settings):
    save_tiny_model(folder)
    GenerationConfig(eos_token_id=1, **settings).save_pretrained(folder)
    return str(folder)


def replies(base, **config):
    task = Task([Sample("Hi")], epochs=6, config=GenerateConfig(max_tokens=8, **config))
    return [sample.output.completion for sample in run_eval(task, f"steered/{base}").samples]


def test_epochs_are_draws_unless_the_temperature_is_0(tiny):
    assert len(set(replies(tiny))) == 6
    assert len(set(seeded := replies(tiny, seed=1, top_p=0.9))) == 6
    assert replies(tiny, seed=1, top_p=0.9) == seeded
    assert len({*replies(tiny, temperature=0), *replies(tiny, top_k=1)}) == 1


@pytest.mark.parametrize("cut", [{"top_k": 1}, {"top_p": 1e-6}, {"min_p": 1.0}], ids=str)
def test_the_checkpoints_settings_give_transformers_reply(tmp_path, engine, cut):
    base = checkpoint(tmp_path / "base", do_sample=True, repetition_penalty=0.2, **cut)
    prompt = torch.tensor([engine.chat.ask("Hi")])
    written = plain_model(base).generate(prompt, max_new_tokens=8, pad_token_id=1)[0, prompt.shape[1] :]
    assert set(replies(base)) == {tiny_tokenizer().decode(written, skip_special_tokens=True)}


def test_our_own_tasks_stay_greedy_on_any_checkpoint(tiny, tmp_path):
    base = checkpoint(tmp_path / "base", do_sample=True, repetition_penalty=0.2, no_repeat_ngram_size=2)
    with pytest.raises(SteeringError, match="sets no_repeat_ngram_size"):
        ask(base)

    def said(model):
        task = steering_detection(concepts="fire", prompts=["Hi"], strengths=1, controls="clean")
        return [
            sample.output.completion for sample in run_eval(task, f"steered/{model}", max_tokens=6).samples
        ]

    assert said(base) == said(tiny)


def test_a_prefill_and_its_continuation_are_one_reply_at_the_next_turn(tiny):
    steps = [assistant_message("Well"), generate(), user_message("And?"), generate()]
    task = Task([Sample("Hi")], solver=steps, config=GenerateConfig(max_tokens=4, temperature=0))
    (sample,) = run_eval(task, f"steered/{tiny}").samples
    question, start, rest, follow_up, _ = sample.messages
    whole = ask(
        tiny, text=[question, ChatMessageAssistant(content=start.text + rest.text), follow_up], max_tokens=4
    )
    assert (sample.output.usage.input_tokens, sample.output.completion) == (
        whole.usage.input_tokens,
        whole.completion,
    )


def test_inspect_knows_the_context_length(tmp_path):
    base = save_tiny_model(tmp_path / "base", max_position_embeddings=321)
    assert get_model_info(get_model(f"steered/{base}")).context_length == 321


def test_the_audited_model_built_anew_with_other_arguments_is_steered(tiny):
    @solver
    def rebuilt():
        async def solve(state, generate):
            model = get_model(f"steered/{tiny}", batch_size=3, config=GenerateConfig(max_tokens=2))
            state.output = await model.generate(state.messages)
            return state

        return solve

    steering = {"injection": Injection(concept="fire")}
    (sample,) = run_eval(
        Task([Sample("Hi")], solver=rebuilt()), f"steered/{tiny}", model_args=steering
    ).samples
    assert receipt_of(sample.output).injected


def test_a_prompt_too_long_for_the_tokenizer_is_not_tokenised(tiny):
    output = asyncio.run(get_model(f"steered/{tiny}").generate("x" * 20_000_000))
    assert output.stop_reason == "model_length"
