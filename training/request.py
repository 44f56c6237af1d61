"""`train`: checks the settings before any work, and recognises a finished or stopped run with the same ones."""

import copy
import os
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, user_path
from inspect_steering.files.storage import atomic
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.formats.card import Baseline, Card, read_card
from inspect_steering.injection import (
    GivenInjections,
    Injection,
    as_injections,
    resolve_layers,
    vector_file_hashes,
)
from inspect_steering.inputs.concepts import concept_list
from inspect_steering.inputs.prompts import read_questions
from inspect_steering.inputs.staging import require_answer_steered
from inspect_steering.models.base import DEFAULT_BASE, ModelSpec, as_model_spec
from inspect_steering.training.recipe import Recipe, load_recipe

CHECKPOINT = "checkpoint.pt"


def train(
    out: str | Path,
    model: str | ModelSpec = DEFAULT_BASE,
    recipe: str | Path | Recipe = "broad",
    exclude: Sequence[str] = (),
    injections: GivenInjections = (),
) -> Card:
    """Train an adapter, and write it with its card to `out`. The same call again resumes, or does nothing.

    Args:
        out: The adapter's folder. It appears whole or not at all; checkpoints wait in a folder beside it.
        model: The base's Hub id or folder, or a `ModelSpec` with loading options.
        recipe: A built-in recipe's name, a YAML file, or a `Recipe`.
        exclude: Words never to train on, beside the held-out concepts.
        injections: Your own steering, as a YAML file, an `Injection` or a list of them. Its layers, position,
            strength and vector replace the recipe's.
    """
    base, folder = as_model_spec(model), user_path(out)
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    injections = as_injections(injections)
    request = checked_request(base, recipe, exclude, injections)
    work = folder.with_name(f"{folder.name}.training")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        card = read_card(folder) if folder.is_dir() else None
        if card is None or card.request != digest(request):
            what = "an adapter trained with other settings" if card else "other files"
            raise SteeringError(
                f"{folder} already holds {what}, and nothing was changed. Choose another --out."
            )
        # A run that was killed just as it finished has left its checkpoint.
        if (work / CHECKPOINT).exists():
            shutil.rmtree(work, ignore_errors=True)
        return card

    from inspect_steering.training.run import run_training

    # Under `accelerate launch`, the first process alone writes.
    writes = os.environ.get("RANK", "0") == "0"
    with lock_output_folder(work, request) if writes else nullcontext():
        baselines = (
            _on_random_weights(work, base, recipe, exclude, injections) if recipe.random_baseline else {}
        )
        card = run_training(
            base, recipe, exclude, injections, work / CHECKPOINT, folder, digest(request), baselines
        )
    if writes:
        shutil.rmtree(work)
    return card


def _on_random_weights(
    work: Path, base: ModelSpec, recipe: Recipe, exclude: Sequence[str], injections: Sequence[Injection]
) -> dict[str, Baseline]:
    """A baseline: the validation of the same recipe on the same architecture with random weights.

    That model and its adapter are deleted with the checkpoints.
    """
    import torch

    from inspect_steering.engine.loaded import release_engines
    from inspect_steering.engine.loading import load_tokenizer
    from inspect_steering.models.architectures import auto_class

    folder = work / "random-weights"
    if not folder.exists():
        config = copy.deepcopy(base.config())
        vars(config).pop("quantization_config", None)
        torch.manual_seed(recipe.seed)
        with atomic(folder) as scratch:
            auto_class(config).from_config(config, trust_remote_code=base.trust_remote_code).save_pretrained(
                scratch
            )
            load_tokenizer(base).save_pretrained(scratch)
    untrained = base.model_copy(update={"name": str(folder), "revision": None, "any_base": "vectors"})
    card = train(
        work / "random-adapter", untrained, recipe.replace(random_baseline=False), exclude, injections
    )
    release_engines(untrained.name)
    return {"random_weights": Baseline.model_validate(card.kept.model_dump())} if card.kept else {}


def checked_request(
    base: ModelSpec, recipe: Recipe, exclude: Sequence[str], injections: Sequence[Injection]
) -> dict[str, Any]:
    """Every setting that affects the adapter. Raises on a setting that cannot work, without loading weights."""
    from inspect_steering.engine.loading import choose_device
    from inspect_steering.training.lora import adapted_blocks
    from inspect_steering.vectors.steering import injected_layers

    if base.engine == "vllm":
        raise SteeringError("Training runs on the embedded engine. Leave out `engine` and vLLM's arguments.")
    blocks, _ = base.shape()
    choose_device(base)
    if recipe.random_baseline:
        _require_comparable_on_random_weights(recipe, injections)
    require_answer_steered(injections or [Injection(noise=0, position=recipe.position)], "Training")
    layers = [layer for each in injections for layer in injected_layers(each, base)]
    adapted_blocks(recipe.lora, min(layers or resolve_layers(recipe.layer, blocks)), blocks)
    concepts = None if isinstance(recipe.concepts, int) else concept_list(recipe.concepts)
    own_prompts = isinstance(recipe.prompts, str) and recipe.prompts != "paper"
    return {
        "model": base.model_dump(exclude={"device", "batch_size"}, exclude_defaults=True),
        "revision": base.version(),
        "recipe": recipe.model_dump(mode="json", exclude_defaults=True),
        "lists": digest(concepts, read_questions(str(recipe.prompts)) if own_prompts else None),
        "exclude": digest(sorted(exclude)),
        "injections": [each.model_dump(mode="json") for each in injections],
        "vector_files": vector_file_hashes(injections),
    }


def _require_comparable_on_random_weights(recipe: Recipe, injections: Sequence[Injection]) -> None:
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise SteeringError("`random_baseline` trains in one process. Run it without `accelerate launch`.")
    if recipe.objective in ("sandbagging", "honesty"):
        raise SteeringError(f"`random_baseline` is for detectors, and the objective is {recipe.objective}.")
    scales = {each.scale for each in injections} or {recipe.scale}
    if scales - {"relative", "mean_norm"} or any(each.level is not None for each in injections):
        raise SteeringError(
            "`random_baseline` needs `scale: relative` or `mean_norm`, and no `level`. Random weights give "
            "activations of another size, so the same strength would be another dose."
        )
