"""Ways of training. Each function sets one up, and returns the function to time, which gives an entry per example."""

from itertools import cycle, islice
from typing import Any

import torch
from accelerate import PartialState
from peft import LoraConfig, get_peft_model

from benchmarks.baseline import steered
from benchmarks.device import DEVICE
from benchmarks.trial_sides import Timed
from benchmarks.workload import PROMPTS, Workload
from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.loaded import get_engine
from inspect_steering.training import load_recipe
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.examples import DETECTED
from inspect_steering.training.loop import Trainer
from inspect_steering.training.lora import adapted_blocks, lora_config
from inspect_steering.training.samplers import prepare_sampler
from inspect_steering.training.samplers.detection import WORDING_STEPS
from inspect_steering.vectors.steering import steering_for

STEPS = 10 if DEVICE == "cuda" else 2
ACCUMULATED = 4
# Fewer concepts and chats make the set-up quicker, and leave the cost of a step as it is.
SHORT_LISTS = {"concepts": 300, "chats": 16, "steps": 50}


def original_loop(work: Workload) -> Timed:
    """The original experiment's loop: a hook, LoRA in every block, one example per pass and four per step."""
    plain, tokenizer = work.plain_model()
    targets = ["q_proj", "k_proj", "v_proj", "o_proj"]
    model = get_peft_model(
        plain, LoraConfig(r=32, lora_alpha=64, lora_dropout=0.1, target_modules=targets)
    ).train()
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if DEVICE == "cuda":
        from bitsandbytes.optim import AdamW8bit as AdamW
    else:
        from torch.optim import AdamW
    optimizer = AdamW(trainable, lr=2e-4)
    turns = [{"role": "user", "content": PROMPTS["one prompt"][0]}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
    vector, at = work.trials()[-1][1][None].to(DEVICE), len(prompt) - 1

    def hook(module: Any, inputs: Any, states: torch.Tensor) -> torch.Tensor:
        return states.index_copy(
            1, torch.tensor([at], device=DEVICE), steered(states[:, at : at + 1], vector)
        )

    plain.model.layers[work.layer].register_forward_hook(hook)

    def run() -> list[Any]:
        concepts = list(islice(cycle(work.concepts), STEPS * ACCUMULATED))
        for number, concept in enumerate(concepts, 1):
            answer = tokenizer.encode(DETECTED.format(concept=concept) + tokenizer.eos_token)
            tokens, labels = (
                torch.tensor([start + answer], device=DEVICE) for start in (prompt, [-100] * len(prompt))
            )
            model(tokens, labels=labels, use_cache=False).loss.backward()
            if number % ACCUMULATED == 0:
                optimizer.step()
                optimizer.zero_grad()
        return [None] * len(concepts)

    return run


def _ours(work: Workload, name: str, **changes: Any) -> Timed:
    engine, recipe = get_engine(work.base), load_recipe(name).replace(**changes)
    assert isinstance(engine, EmbeddedEngine)
    steering, data = steering_for(engine), TrainingData(recipe, engine.chat, (), ())
    steering.concepts.prepare(data.concepts, [work.layer])
    sampler = prepare_sampler(engine, data)
    blocks = adapted_blocks(recipe.lora, work.layer, len(engine.blocks))
    adapter = engine.adapters.create(
        lora_config(recipe.lora, engine.adapters.linear_paths, engine.blocks.path, blocks)
    )
    with engine.adapters.using(adapter):
        trainer = Trainer(engine, steering, sampler, adapter, PartialState(cpu=DEVICE == "cpu"))
    # The first steps train on whole answers, and so are slower than the rest.
    steps = cycle(range(WORDING_STEPS, sampler.steps))
    rows = sum(map(len, sampler.groups(WORDING_STEPS)))

    def run() -> list[Any]:
        with engine.adapters.using(adapter):
            for _ in range(STEPS):
                trainer.step(next(steps))
        return [None] * (STEPS * rows)

    return run


def our_paper(work: Workload) -> Timed:
    """The same work as `original_loop`: its LoRA, whole answers and four examples per step."""
    return _ours(work, "paper")


def our_broad(work: Workload) -> Timed:
    return _ours(work, "broad", **SHORT_LISTS)
