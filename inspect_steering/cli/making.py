"""The commands that make an adapter or a vector file."""

from pathlib import Path
from typing import Annotated

import typer

from inspect_steering import DEFAULT_BASE
from inspect_steering.cli import options
from inspect_steering.cli.options import one_or_list, split, text
from inspect_steering.injection import load_injections
from inspect_steering.training import Recipe, load_recipe
from inspect_steering.training import train as run_training


def chosen_recipe(name: str | None, seed: int | None) -> Recipe:
    recipe = load_recipe(name or "broad")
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
) -> None:
    """Train an adapter that reports injections, and write it with its card."""
    card = run_training(
        out,
        options.base_model(model, model_args, quantize),
        chosen_recipe(recipe, seed),
        options.excluded(exclude),
        load_injections(injection) if injection else (),
    )
    if card.failed:
        typer.echo(
            "Training failed: the adapter did not learn to detect on its own validation trials.", err=True
        )
    typer.echo(f"Adapter: {out}")


def vectors(
    out: Annotated[Path, text("The file to write.", "FILE.safetensors")] = Path("vectors.safetensors"),
    model: options.Model = DEFAULT_BASE,
    pairs: Annotated[
        str | None, text("Make one vector from a table of prompts: columns positive and negative.", "FILE")
    ] = None,
    concepts: options.Concepts = None,
    layer: options.Layer = None,
    method: options.Method = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
) -> None:
    """Write concepts' vectors, or one vector from pairs of contrasting prompts."""
    if pairs and (concepts or method):
        raise typer.BadParameter("--pairs makes one vector of its own.", param_hint="--concepts and --method")
    from inspect_steering.vectors.export import export_concepts, export_contrast

    base, layers = options.base_model(model, model_args, quantize), split(layer, int, "--layer")
    if pairs:
        names = export_contrast(out, base, pairs, layers)
    else:
        chosen = one_or_list(split(concepts, str, "--concepts")) or "heldout"
        names = export_concepts(out, base, chosen, layers, method or "last_token")
    typer.echo(
        f"Wrote {out}: {', '.join(names[:3])}" + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    )
