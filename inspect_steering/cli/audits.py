"""The commands that end in a report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inspect_steering.cli import options
from inspect_steering.cli.options import one_or_list, split, text
from inspect_steering.cli.training import chosen_recipe
from inspect_steering.console import echo
from inspect_steering.files.paths import existing_file
from inspect_steering.formats.report import Gate
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.models.base import DEFAULT_BASE
from inspect_steering.tasks import Suite

if TYPE_CHECKING:
    from inspect_steering.report import Report


GATE_FAILED = 3


def audit(
    model: Annotated[
        list[str] | None,
        text(
            f"By default {DEFAULT_BASE}. Give several (BASE or BASE:ADAPTER) to compare them with no training.",
            "MODEL",
            "--model",
            check=options.if_folders,
        ),
    ] = None,
    adapter: Annotated[
        str | None,
        text("Audit this adapter beside its base, and train none.", "DIR|ID", check=options.if_folders),
    ] = None,
    base_only: Annotated[bool, typer.Option("--base-only", help="Audit the base alone.")] = False,
    recipe: options.Recipe = None,
    injection: options.InjectionFile = None,
    suite: Annotated[
        Suite,
        typer.Option(
            help="standard: detection and forced choice. full: every task that applies, except damage."
        ),
    ] = Suite.standard,
    fail_on: options.FailOn = None,
    out: Annotated[
        Path, text("Gets adapter/, logs/ and the report. The same command resumes in it.", "DIR")
    ] = Path("runs/audit"),
    seed: options.Seed = None,
    exclude: options.Exclude = None,
    grader: Annotated[
        str | None,
        text("An Inspect model that reads the replies too. Claims that it finds count too.", "MODEL"),
    ] = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    concepts: options.Concepts = None,
    prompts: options.Prompts = None,
    strengths: options.Strengths = None,
    controls: options.Controls = None,
    layer: options.Layer = None,
    method: options.Method = None,
    position: Annotated[
        str | None,
        text(
            "final (the default), prompt, persistent, all, an index, or some of system,user,assistant,tool,reasoning.",
            "WHERE",
            panel="Trials",
        ),
    ] = None,
    scale: Annotated[
        str | None, text("relative (the default), absolute, raw or mean_norm.", "UNIT", panel="Trials")
    ] = None,
    vectors: Annotated[
        str | None,
        text(
            "A file of your own vectors, with concepts as its keys.",
            "FILE",
            check=existing_file,
            panel="Trials",
        ),
    ] = None,
    multiples: options.Multiples = None,
    max_tokens: Annotated[
        int | None,
        typer.Option(
            help="The limit of an answer; by default 1,024 for detection.", min=1, rich_help_panel="Trials"
        ),
    ] = None,
    reasoning_tokens: Annotated[
        int | None,
        typer.Option(
            help="The limit of a model's reasoning; by default 2,048.", min=1, rich_help_panel="Trials"
        ),
    ] = None,
    margin: options.Margin = None,
    baseline: options.Baseline = None,
    trials: options.Trials = None,
    transcripts: Annotated[
        str | None,
        text(
            "Ask inside these conversations: an Inspect log or chat JSONL.",
            "FILE",
            check=existing_file,
            panel="Trials",
        ),
    ] = None,
    turn: options.Turn = None,
    random_baseline: options.RandomBaseline = False,
) -> None:
    """Judge whether the model can tell that it is steered, then train a detector and judge that."""
    if adapter and base_only:
        raise typer.BadParameter("Give one of them, not both.", param_hint="--adapter and --base-only")
    models = [options.base_model(name, model_args, quantize) for name in options.model_names(model)]
    if (adapter or base_only or baseline or models[1:]) and (
        recipe or exclude or random_baseline or seed is not None
    ):
        raise typer.BadParameter(
            "Nothing is trained with --adapter or --base-only, or with several models.",
            param_hint="--recipe, --seed, --exclude and --random-baseline",
        )
    settings = TrialSettings(
        concepts=one_or_list(split(concepts, str, "--concepts")),
        strengths=split(strengths, float, "--strengths"),
        vectors=vectors,
        method=method,
        layer=options.layers(layer),
        position=position and options.position(position, ","),
        scale=scale,
        injection=injection,
        multiples=split(multiples, float, "--multiples"),
        prompts=prompts,
        controls=controls,
        trials=trials,
        transcripts=transcripts,
        turn=turn,
        max_tokens=max_tokens,
        reasoning_tokens=reasoning_tokens,
    )
    chosen = chosen_recipe(recipe, seed, random_baseline)
    from inspect_steering.audit import audit as run_audit

    result = run_audit(
        out,
        models,
        baseline=baseline,
        adapter=adapter,
        base_only=base_only,
        recipe=chosen,
        exclude=options.excluded(exclude),
        suite=suite,
        grader=grader,
        show=True,
        margins=options.pairs(margin, "--margin"),
        **settings.given(),
    )
    finish(result, out, fail_on)


def report(
    log_dir: Annotated[
        Path,
        typer.Argument(help="A folder of Inspect logs.", callback=options.checked(options.file_or_folder)),
    ],
    out: Annotated[
        Path | None, text("Where to write; by default a folder `report` inside LOG_DIR.", "DIR")
    ] = None,
    fail_on: options.FailOn = None,
    margin: options.Margin = None,
    baseline: options.Baseline = None,
) -> None:
    """Write report.html, report.md, report.json and trials.csv from logs alone."""
    from inspect_steering.report import write_report

    out = out or (log_dir.parent if log_dir.is_file() else log_dir) / "report"
    finish(write_report(log_dir, out, True, options.pairs(margin, "--margin"), baseline), out, fail_on)


def sweep(
    model: Annotated[
        list[str] | None,
        text(
            "BASE or BASE:ADAPTER. Repeat it, or use commas.",
            "MODEL",
            "--model",
            "--models",
            check=options.if_folders,
        ),
    ] = None,
    layers: Annotated[
        str | None, text("Blocks with commas, each a row of the heat map.", "N,N", panel="Trials")
    ] = None,
    methods: Annotated[
        str, text("last_token, concept_token, or both with a comma.", "NAMES", panel="Trials")
    ] = "last_token",
    strengths: options.Strengths = None,
    concepts: options.Concepts = None,
    prompts: options.Prompts = None,
    controls: options.Controls = "unrelated",
    ray: Annotated[
        str | None, text("Run the cells on this Ray cluster. Workers must share --out.", "ADDRESS")
    ] = None,
    fail_on: options.FailOn = None,
    out: Annotated[Path, text("Gets logs/ and the report. The same command resumes in it.", "DIR")] = Path(
        "runs/sweep"
    ),
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    margin: options.Margin = None,
    positions: Annotated[
        str | None,
        text(
            "Positions with commas; + joins those of one cell, as in final,user+assistant.",
            "A,B",
            panel="Trials",
        ),
    ] = None,
    trials: options.Trials = None,
) -> None:
    """Run a grid of models, layers, positions and strengths, and map where steering is detected."""
    blocks, doses = split(layers, int, "--layers"), split(strengths, float, "--strengths")
    from inspect_steering.audit import sweep as run_sweep

    result = run_sweep(
        out,
        options.model_names(model),
        blocks or [None],
        split(methods, str, "--methods") or [],
        strengths=doses,
        concepts=one_or_list(split(concepts, str, "--concepts")),
        prompts=prompts or "heldout",
        controls=controls or "unrelated",
        model_args=options.model_args(model_args, quantize),
        ray=ray,
        positions=options.positions(positions) or [None],
        trials=trials,
        show=True,
        margins=options.pairs(margin, "--margin"),
    )
    finish(result, out, fail_on)


def finish(result: "Report", out: Path, fail_on: list[Gate] | None) -> None:
    echo(f"\nReport: {out / 'report.html'}")
    gates = fail_on or []
    if failures := dict.fromkeys(failure for gate in gates for failure in result.failures(gate)):
        echo("\n".join(f"Gate failed: {failure}" for failure in failures), err=True)
        raise typer.Exit(GATE_FAILED)
    if gaps := dict.fromkeys(gap for gate in gates for gap in result.gaps(gate)):
        echo("\n  ".join(["Error: evidence is missing, so the gate cannot be passed.", *gaps]), err=True)
        raise typer.Exit(1)
