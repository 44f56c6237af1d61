"""Tiny random models, and the plain hook that the engine must agree with."""

import string
from copy import deepcopy
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from inspect_steering.engine.blocks import find_blocks
from inspect_steering.evals.texts import prompt_list
from inspect_steering.inputs.concepts import CONCEPT_SETS, NEUTRAL
from inspect_steering.models.architectures import auto_class
from inspect_steering.training.examples import CLEAN, DETECTED, NOISE
from tests.families import FAMILIES

TEMPLATE = (
    "{% if tools %}<|start|>tools\n{{ tools | tojson }}<|end|>{% endif %}"
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
WORDS = CONCEPT_SETS["paper_train"]


@cache
def _trained_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    common = [CLEAN, NOISE, "Yes", "No", "yes", "no", "user assistant Tell me", "assistant", "user"]
    common += [DETECTED.format(concept=word) for word in WORDS + NEUTRAL]
    trainer = trainers.BpeTrainer(
        vocab_size=800,
        special_tokens=["<|start|>", "<|end|>", "<|other_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*common * 50, *prompt_list("heldout"), string.printable], trainer)
    return tokenizer.to_str()


def tiny_tokenizer(template=TEMPLATE):
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained_tokenizer()), eos_token="<|end|>"
    )
    tokenizer.chat_template = template
    return tokenizer


def save_tiny_model(folder, family="llama", template=TEMPLATE, seed=0, **changes):
    tokenizer = tiny_tokenizer(template)
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    # Weights this large make the replies depend on the prompt and on the injection.
    common = ids | {"initializer_range": 0.2} | changes
    settings = FAMILIES[family] | common
    if "text_config" in settings:
        settings = FAMILIES[family] | {
            "text_config": settings["text_config"] | common,
            "initializer_range": 0.2,
        }
    config = AutoConfig.for_model(family, **deepcopy(settings))
    torch.manual_seed(seed)
    auto_class(config).from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@cache
def plain_model(folder):
    loader = auto_class(AutoConfig.from_pretrained(folder))
    return loader.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()


def hooked_logits(model, tokens, edits):
    """One sequence, no cache, one forward hook for each edit. Shares no arithmetic with the engine."""

    def hook_for(edit):
        def hook(module, inputs, output):
            states = (output[0] if isinstance(output, tuple) else output).clone()
            unit = edit.vector / edit.vector.norm()
            for at in (at for at in range(len(tokens)) if any(at in run for run in edit.tokens.runs)):
                state = states[0, at].clone()
                gap = edit.level - state @ unit
                size = {
                    "add": {"relative": state.norm(), "absolute": 1, "raw": edit.vector.norm()}[edit.scale],
                    "cap": min(gap, 0),
                    "floor": max(gap, 0),
                }.get(edit.op, gap)
                states[0, at] = state + edit.strength * unit * size
            return (states, *output[1:]) if isinstance(output, tuple) else states

        return hook

    handles = [find_blocks(model)[edit.layer].register_forward_hook(hook_for(edit)) for edit in edits]
    try:
        with torch.no_grad():
            return model(torch.tensor([tokens]), use_cache=False).logits[0]
    finally:
        for handle in handles:
            handle.remove()


def hooked_reply(model, prompt, edits, length, ends):
    reply = []
    while len(reply) < length and not (reply and reply[-1] in ends):
        reply.append(hooked_logits(model, prompt + reply, edits)[-1].argmax().item())
    return reply


def save_random_adapter(base, folder, seed=0, **config):
    """A PEFT adapter with no card, made without any of our code."""
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    lora = LoraConfig(**{"r": 4, "target_modules": ["q_proj", "v_proj"], "init_lora_weights": False} | config)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(folder)
    return str(folder)
