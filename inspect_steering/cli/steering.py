"""The commands that make a user's steering: its vector, its level and its controls. And the one that reads it."""

from pathlib import Path
from typing import Annotated

import typer

from inspect_steering.cli import options
from inspect_steering.cli.options import one_or_list, split, text
from inspect_steering.console import echo
from inspect_steering.files.paths import existing_file
from inspect_steering.injection import load_injections
from inspect_steering.models.base import DEFAULT_BASE

ReplyTokens = Annotated[int, text("The limit of each reply that the model has to write.", "N")]
Steering = Annotated[str, text("Your steering.", "FILE.yaml", check=load_injections)]


def vectors(
    out: Annotated[Path, text("The file to write.", "FILE.safetensors")] = Path("vectors.safetensors"),
    model: options.Model = DEFAULT_BASE,
    pairs: Annotated[
        str | None,
        text(
            "Make one vector from pairs of prompts, conversations, system prompts or answers.",
            "FILE",
            check=existing_file,
        ),
    ] = None,
    concepts: options.Concepts = None,
    layer: options.Layer = None,
    method: options.Method = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    read: Annotated[
        str | None, text("With --pairs: last_token, or reply_mean (the default for system prompts).", "WHERE")
    ] = None,
    questions: options.Questions = None,
    max_tokens: ReplyTokens = 64,
    sae: Annotated[
        str | None, text("Take a row of this sparse autoencoder's decoder.", "FILE", check=existing_file)
    ] = None,
    feature: Annotated[int | None, text("With --sae: the feature's number.", "N")] = None,
) -> None:
    """Write concepts' vectors, one vector from contrasting pairs, or a sparse autoencoder's feature."""
    if (pairs or sae) and (concepts or method or (pairs and sae)):
        raise typer.BadParameter(
            f"{'--pairs' if pairs else '--sae'} makes one vector of its own.",
            param_hint="--concepts, --method and --sae",
        )
    if (read or questions) and not pairs:
        raise typer.BadParameter("They are for --pairs.", param_hint="--read and --questions")
    base, layers = options.base_model(model, model_args, quantize), options.layers(layer)
    from inspect_steering.vectors.export import export_concepts, export_contrast, export_feature

    if sae or feature is not None:
        if not (sae and feature is not None and isinstance(layers, int)):
            raise typer.BadParameter(
                "Give all three. The layer is the one block on whose output the autoencoder was trained.",
                param_hint="--sae, --feature and --layer",
            )
        export_feature(out, base, sae, feature, layers)
        echo(f"Wrote {out}: feature_{feature}")
    elif pairs:
        held_out = export_contrast(out, base, pairs, layers, read, questions, max_tokens)
        echo(f"Wrote {out}, with the vector {Path(pairs).stem!r}")
        echo(
            "Cross-validated on these pairs (by chance, half are in order and AUROC is 0.5):"
            if held_out
            else "No pair could be held out to test it. That takes two that share no side, question or system text."
        )
        for each in held_out:
            echo(f"  layer {each.layer}: {each.ordered} of {each.pairs} in order, AUROC {each.auroc:.2f}")
    else:
        chosen = one_or_list(split(concepts, str, "--concepts")) or "heldout"
        names = export_concepts(out, base, chosen, layers, method or "last_token")
        echo(f"Wrote {out}: {', '.join(names[:3])}" + (f" and {len(names) - 3} more" if names[3:] else ""))


def probe(
    vectors: Annotated[
        str,
        typer.Argument(
            help="A file with one vector, or with one row for each block.",
            callback=options.checked(existing_file),
        ),
    ],
    pairs: Annotated[
        str | None, text("Score it on these new pairs, and choose a block.", "FILE", check=existing_file)
    ] = None,
    logs: Annotated[
        str | None,
        text(
            "Or score each token of an Inspect log, or of a folder of them.",
            "LOG",
            check=options.file_or_folder,
        ),
    ] = None,
    layer: Annotated[int | None, text("The block to read, in place of the chosen one.", "N")] = None,
    out: Annotated[Path | None, text("By default runs/probe, or with --logs runs/probe-logs.", "DIR")] = None,
    model: options.Model = DEFAULT_BASE,
    questions: options.Questions = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
) -> None:
    """Read a direction as a probe: how well it separates new pairs, or where it fires in transcripts."""
    if (pairs is None) == (logs is None):
        raise typer.BadParameter("Give one of them.", param_hint="--pairs and --logs")
    base = options.base_model(model, model_args, quantize)
    from inspect_steering.audit import probe as run_probe

    out = out or Path("runs/probe" if pairs else "runs/probe-logs")
    run_probe(out, vectors, base, pairs=pairs, logs=logs, layer=layer, questions=questions, show=True)
    echo(
        f"Page: {out / 'probe.html'}"
        + f"\nTo read at that block, use {out / 'probe.safetensors'}" * bool(pairs)
    )


def level(
    injection: Annotated[
        str, text("Your steering, which needs no level yet.", "FILE.yaml", check=existing_file)
    ],
    prompts: Annotated[str, text("The prompts on which to measure.", "FILE", check=options.if_file)],
    percentile: Annotated[float, text("From 0 to 100.", "P")],
    out: Annotated[Path, text("The same steering, with its levels.", "FILE.yaml")],
    model: options.Model = DEFAULT_BASE,
    max_tokens: ReplyTokens = 64,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
) -> None:
    """Choose the `level` of an injection that caps, floors or sets a direction, from the model's usual states."""
    base = options.base_model(model, model_args, quantize)
    from inspect_steering.vectors.levels import export_levels

    export_levels(out, base, injection, prompts, percentile, max_tokens)
    echo(f"Wrote {out}")


def controls(
    injection: Steering,
    out: Annotated[Path, text("Gets a YAML file for each control.", "DIR")],
    model: options.Model = DEFAULT_BASE,
    count: Annotated[int, text("How many.", "N")] = 20,
    prompts: Annotated[
        str | None,
        text("The prompts on which to match; by default everyday requests.", "FILE", check=options.if_file),
    ] = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
) -> None:
    """Write unrelated vectors, made as yours was, that move the next token as much as yours does."""
    base = options.base_model(model, model_args, quantize)
    from inspect_steering.vectors.controls import export_controls

    found = export_controls(out, base, injection, count, prompts)
    echo(f"Your steering moves the next token by {found.divergence:.3g} nats. Controls from {found.source}:")
    for each in found.controls:
        line = (
            f"  {each.name}: strength {each.strength:g}, {each.divergence:.3g} nats, cosine {each.cosine:.2f}"
        )
        echo(line if each.matched else f"{line}. NOT matched")
    for note in found.notes:
        echo(note)
    echo(f"Wrote {out}")
