"""The command that trains an adapter."""

from pathlib import Path
from typing import Annotated

from inspect_steering.cli import options
from inspect_steering.cli.options import text
from inspect_steering.console import echo
from inspect_steering.models.base import DEFAULT_BASE
from inspect_steering.training import Recipe, load_recipe
from inspect_steering.training import train as run_training


def chosen_recipe(name: str | None, seed: int | None, random_baseline: bool = False) -> Recipe:
    recipe = load_recipe(name or "broad")
    if random_baseline:
        recipe = recipe.replace(random_baseline=True)
    return recipe if seed is None else recipe.replace(seed=seed)


def train(
    out: Annotated[Path, text("The adapter's folder. The same command resumes a stopped run.", "DIR")],
    model: options.Model = DEFAULT_BASE,
    recipe: options.Recipe = None,
    exclude: options.Exclude = None,
    injection: options.InjectionFile = None,
    seed: options.Seed = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    random_baseline: options.RandomBaseline = False,
) -> None:
    """Train an adapter that reports injections, and write it with its card."""
    card = run_training(
        out,
        options.base_model(model, model_args, quantize),
        chosen_recipe(recipe, seed, random_baseline),
        options.excluded(exclude),
        injection or (),
    )
    if card.failed:
        echo("Training failed: the adapter did not learn to detect on its own validation trials.", err=True)
    echo(f"Adapter: {out}")
