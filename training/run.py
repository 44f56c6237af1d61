"""One training run, from the loaded base to the saved adapter."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from inspect_steering.console import Bars
from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.loading import choose_device
from inspect_steering.files.publishing import public_name
from inspect_steering.formats.card import Baseline, Card
from inspect_steering.injection import Injection, primary_injection
from inspect_steering.models.allocation import keeping_freed_memory
from inspect_steering.models.base import ModelSpec
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.export import export_adapter
from inspect_steering.training.loop import Progress, Trainer
from inspect_steering.training.lora import adapted_blocks, lora_config
from inspect_steering.training.norm_penalty import can_be_held
from inspect_steering.training.readout import MOST_EXAMPLES, linear_readout
from inspect_steering.training.recipe import Recipe
from inspect_steering.training.samplers import ExampleSampler, prepare_sampler
from inspect_steering.training.validation import has_learnt
from inspect_steering.vectors.steering import Steering, steering_for


def run_training(
    base: ModelSpec,
    recipe: Recipe,
    exclude: Sequence[str],
    custom: Sequence[Injection],
    checkpoint: Path,
    out: Path,
    request: str,
    baselines: dict[str, Baseline],
) -> Card:
    started = time.monotonic()
    world = PartialState(cpu=choose_device(base) == "cpu")
    if world.num_processes > 1 and base.device is None:
        base = base.model_copy(update={"device": str(world.device)})
    with keeping_freed_memory(), Bars(shown=world.is_main_process) as bars:
        engine = get_engine(base)
        assert isinstance(engine, EmbeddedEngine)
        with engine.lock:
            steering = steering_for(engine)
            data = TrainingData(recipe, engine.chat, exclude, custom, len(engine.blocks))
            layers = sorted({layer for each in data.template for layer in steering.layers(each)})
            if concepts := data.concepts + data.validation_concepts:
                _prepare_vectors(steering, concepts, layers, bars, "Concept vectors")
            if recipe.sites and data.site_layers:
                few = data.concepts[: recipe.sites.concepts] + data.validation_concepts
                _prepare_vectors(steering, few, data.site_layers, bars, "Concept vectors at other layers")

            sampler = prepare_sampler(engine, data)
            lora = recipe.lora
            if not all(map(can_be_held, data.template)):
                lora = lora.model_copy(update={"below": 0})
            blocks = adapted_blocks(lora, min([*layers, *data.site_layers]), len(engine.blocks))
            config = lora_config(lora, engine.adapters.linear_paths, engine.blocks.path, blocks)
            torch.manual_seed(recipe.seed)
            adapter = engine.adapters.create(config)
            with engine.adapters.using(adapter):
                # The original protocol leaves the norms free.
                held = [] if recipe.objective == "paper" else sorted({*layers, *data.site_layers} & {*blocks})
                trainer = Trainer(engine, steering, sampler, adapter, world, held)
                progress = trainer.run(checkpoint, started, _step_display(bars, sampler.steps))
            if validator := trainer.validator:
                trials = [*validator.clean, *validator.injected]
                examples = min(MOST_EXAMPLES, sampler.taught(progress.step, MOST_EXAMPLES))
                if readout := linear_readout(engine, steering, data, examples, trials):
                    baselines = {"linear_readout": readout} | baselines
    card = _card(
        engine, sampler, progress, layers, baselines=baselines, first_adapted_block=blocks[0], request=request
    )
    if world.is_main_process:
        export_adapter(out, config, progress.kept_weights, card, engine.base.template())
    world.wait_for_everyone()
    return card


def _prepare_vectors(
    steering: Steering, concepts: list[str], layers: Sequence[int], bars: Bars, title: str
) -> None:
    total = len(set(concepts))
    bars.say(f"{title}: {total:,}")
    bar = bars.add_task(title, total=total)
    steering.concepts.prepare(concepts, layers, lambda count: bars.advance(bar, count))


def _step_display(bars: Bars, total: int) -> Callable[[Progress], None]:
    """A function to call after each step. It moves a bar, and prints a line for each validation."""
    bars.say(f"Training: {total:,} steps")
    bar = bars.add_task("Training", total=total)
    # The bar estimates the time left from recent steps alone, which a validation throws off.
    first: tuple[int, float] | None = None

    def show(progress: Progress) -> None:
        nonlocal first
        bars.update(bar, completed=progress.step)
        step, seconds = first = first or (progress.step, progress.seconds)
        if progress.history and (result := progress.history[-1]).step == progress.step:
            left = (total - progress.step) * (progress.seconds - seconds) / max(1, progress.step - step) / 60
            rates = ", ".join(f"{name.replace('_', ' ')} {rate:.0%}" for name, rate in result.rates().items())
            bars.say(f"step {progress.step}/{total}, {left:.0f} min left: loss {result.loss:.3f}, {rates}")

    return show


def _public(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields without local paths, since a card may be published."""
    files = {
        key: fields[key] for key in ("vectors", "concepts", "prompts") if isinstance(fields.get(key), str)
    }
    return fields | {key: public_name(name) for key, name in files.items()}


def _card(
    engine: EmbeddedEngine, sampler: ExampleSampler, progress: Progress, layers: list[int], **more: Any
) -> Card:
    recipe, data = sampler.recipe, sampler.data
    first = primary_injection(data.template)
    injection: dict[str, Any] = {"layer": layers} | first.model_dump(
        mode="json", include={"position", "scale"}
    )
    if data.custom:
        injection["own"] = [_public(each.model_dump(mode="json", exclude_none=True)) for each in data.custom]
    else:
        injection |= {"strengths": sorted(set(recipe.strengths)), "methods": recipe.methods}
    if recipe.sites and data.site_layers:
        injection["sites"] = {
            "layer": list(data.site_layers),
            "position": list(recipe.sites.positions),
            "layers_at_once": max(recipe.sites.layers_at_once),
        }
    options = engine.base.template_options
    return Card(
        base_model=public_name(engine.base.name),
        revision=engine.base.version(),
        base_signature=engine.signature(),
        recipe=recipe.name,
        seed=recipe.seed,
        injection=injection,
        controls=sampler.controls,
        question_forms=sampler.question_forms,
        test_model=recipe.objective in ("shuffled", "sandbagging", "honesty"),
        failed=progress.kept is not None and not has_learnt(progress.kept),
        validation=progress.history,
        validated_on_seen=data.validated_on_seen,
        kept_step=progress.kept.step if progress.kept else progress.step,
        examples_to_learn=(sampler.taught(progress.not_learnt_at), sampler.taught(progress.learnt_at))
        if progress.learnt_at
        else None,
        training_seconds=round(progress.seconds, 1),
        settings=_public(recipe.model_dump(mode="json"))
        | {"quantize": engine.base.quantize}
        | ({"chat_template_kwargs": options} if options else {}),
        train_concepts=sorted({*data.concepts, *filter(None, [data.custom_concept])}),
        train_prompts=sampler.prompts,
        **more,
    )
