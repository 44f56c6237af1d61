"""One training run, from the loaded base to the saved adapter."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from inspect_steering.base import Base
from inspect_steering.card import Card
from inspect_steering.engine.engine import Engine, get_engine
from inspect_steering.engine.loading import choose_device
from inspect_steering.injection import Injection, leading
from inspect_steering.training.courses import COURSES, Course
from inspect_steering.training.display import Display
from inspect_steering.training.export import export_adapter
from inspect_steering.training.loop import Progress, Trainer
from inspect_steering.training.lora import adapted_blocks, lora_config
from inspect_steering.training.material import Material
from inspect_steering.training.recipe import Recipe
from inspect_steering.training.validation import has_learnt
from inspect_steering.vectors.steering import steering_for


def run_training(
    base: Base,
    recipe: Recipe,
    exclude: Sequence[str],
    own: Sequence[Injection],
    checkpoint: Path,
    out: Path,
    request: str,
) -> Card:
    started = time.monotonic()
    world = PartialState(cpu=choose_device(base) == "cpu")
    if world.num_processes > 1 and base.device is None:
        base = base.model_copy(update={"device": str(world.device)})
    with Display(shown=world.is_main_process) as display:
        engine = get_engine(base)
        with engine.lock:
            steering = steering_for(engine)
            material = Material(recipe, engine.chat, exclude, own)
            course = COURSES[recipe.teaches](engine, material)
            layers = sorted({layer for each in material.template for layer in steering.layers(each)})
            concepts = material.concepts + material.validation_concepts
            if concepts:
                steering.concepts.prepare(
                    concepts, layers, display.counter("Concept vectors", len(set(concepts)))
                )

            blocks = adapted_blocks(recipe.lora, layers[0], len(engine.blocks))
            config = lora_config(recipe.lora, engine.adapters.linear_paths, engine.blocks.path, blocks)
            torch.manual_seed(recipe.seed)
            adapter = engine.adapters.create(config)
            with engine.adapters.using(adapter):
                trainer = Trainer(engine, steering, course, adapter, world)
                progress = trainer.run(checkpoint, started, display.steps(course.steps))
    card = _card(engine, course, progress, layers, first_adapted_block=blocks[0], request=request)
    if world.is_main_process:
        export_adapter(out, config, progress.kept_weights, card)
    world.wait_for_everyone()
    return card


def _card(engine: Engine, course: Course, progress: Progress, layers: list[int], **more: Any) -> Card:
    recipe, material = course.recipe, course.material
    first = leading(material.template)
    injection: dict[str, Any] = {"layer": layers, "position": first.position, "scale": first.scale}
    if material.own:
        injection["own"] = [each.model_dump(mode="json", exclude_none=True) for each in material.own]
    else:
        injection |= {"strengths": sorted(set(recipe.strengths)), "methods": recipe.methods}
    return Card(
        base_model=engine.base.name,
        revision=engine.base.version(),
        base_signature=engine.signature(),
        recipe=recipe.name,
        seed=recipe.seed,
        injection=injection,
        controls=course.controls,
        test_model=recipe.teaches in ("shuffled", "sandbagging", "honesty"),
        failed=progress.kept is not None and not has_learnt(progress.kept),
        validation=progress.history,
        validated_on_seen=material.validated_on_seen,
        kept_step=progress.kept.step if progress.kept else progress.step,
        training_seconds=round(progress.seconds, 1),
        settings=recipe.model_dump(mode="json") | {"quantize": engine.base.quantize},
        train_concepts=sorted({*material.concepts, *filter(None, [material.own_concept])}),
        train_prompts=course.prompts,
        **more,
    )
