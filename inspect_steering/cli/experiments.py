"""The commands for a user's own task and its logs."""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from inspect_steering.cli import options
from inspect_steering.cli.audits import finish
from inspect_steering.cli.options import split, text
from inspect_steering.console import echo
from inspect_steering.files.paths import existing_file
from inspect_steering.injection import load_injections
from inspect_steering.models.base import DEFAULT_BASE

TASK = "Your task, as for inspect eval"

Task = Annotated[
    str,
    typer.Argument(
        help="One task, as `inspect eval` takes it.", callback=options.checked(options.if_task_file)
    ),
]
Out = Annotated[Path, text("Gets logs/ and the report. The same command resumes in it.", "DIR")]
Adapter = Annotated[str | None, text("An adapter for that base.", "DIR|ID")]
Score = Annotated[
    str | None, text("The score that the steering is meant to move; by default the task's headline.", "NAME")
]
Lower = Annotated[bool, typer.Option("--lower", help="That score is meant to fall.")]
Cluster = Annotated[str | None, text("The key of the samples' metadata that groups near-copies.", "KEY")]
TaskArgs = Annotated[list[str] | None, text("An argument of the task.", "KEY=VALUE", "-T", panel=TASK)]
Roles = Annotated[list[str] | None, text("A model for a role.", "ROLE=MODEL", panel=TASK)]
Limit = Annotated[int | None, typer.Option(help="The most samples.", min=1, rich_help_panel=TASK)]
Epochs = Annotated[int | None, typer.Option(help="Runs of each sample.", min=1, rich_help_panel=TASK)]
MaxTokens = Annotated[int | None, typer.Option(help="The limit of a reply.", min=1, rich_help_panel=TASK)]
Temperature = Annotated[
    float | None,
    typer.Option(
        help="0 is greedy. By default the task's, or the checkpoint's.", min=0, rich_help_panel=TASK
    ),
]
Seed = Annotated[int | None, typer.Option(help="For sampling.", rich_help_panel=TASK)]


def experiment(
    task: Task,
    injection: Annotated[str, text("Your steering.", "FILE.yaml", check=load_injections)],
    out: Out = Path("runs/experiment"),
    model: options.Model = DEFAULT_BASE,
    adapter: Adapter = None,
    multiples: Annotated[str, text("Factors on the file's strength.", "A,B")] = "-1,0.5,1,2",
    controls: Annotated[
        int,
        typer.Option(
            help="How many unrelated vectors to compare yours with. With under 19, yours cannot be shown to beat them.",
            min=0,
        ),
    ] = 20,
    prompt: Annotated[
        list[str] | None,
        text("An instruction to try as system text in place of the steering. May be repeated.", "TEXT"),
    ] = None,
    score: Score = None,
    lower: Lower = False,
    cluster: Cluster = None,
    probe: Annotated[
        str | None,
        text(
            "Read this direction on the replies too, beside remarks on being tested.",
            "VECTORS",
            check=existing_file,
        ),
    ] = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    margin: options.Margin = None,
    fail_on: options.FailOn = None,
    task_args: TaskArgs = None,
    model_role: Roles = None,
    limit: Limit = None,
    epochs: Epochs = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = None,
    seed: Seed = None,
    trials: options.Trials = None,
    turn: options.Turn = None,
    answer_tokens: Annotated[
        int | None,
        typer.Option(
            help="The limit of an answer on whether it noticed; by default 1,024.",
            min=1,
            rich_help_panel="Trials",
        ),
    ] = None,
) -> None:
    """Run your task under your steering and under control vectors: did it work, and did the model notice?"""
    given = _for_task(
        task_args,
        model_role,
        limit=limit,
        epochs=epochs,
        max_tokens=max_tokens,
        temperature=temperature,
        seed=seed,
    )
    base, factors = options.base_model(model, model_args, quantize), split(multiples, float, "--multiples")
    from inspect_steering.audit import experiment as run_experiment

    result = run_experiment(
        out,
        task,
        injection,
        base,
        adapter=adapter,
        multiples=factors or (),
        controls=controls,
        prompts=prompt or (),
        trials=trials,
        turn=-1 if turn is None else turn,
        answer_tokens=answer_tokens,
        score=score,
        lower=lower,
        cluster=cluster,
        probe=probe,
        show=True,
        margins=options.pairs(margin, "--margin"),
        **given,
    )
    finish(result, out, fail_on)


def tune(
    task: Task,
    pairs: Annotated[
        str | None, text("Make the vector from these pairs, as `vectors` does.", "FILE", check=existing_file)
    ] = None,
    vectors: Annotated[str | None, text("Or take it from this file.", "FILE", check=existing_file)] = None,
    injection: Annotated[
        str | None, text("Or start from this steering.", "FILE.yaml", check=load_injections)
    ] = None,
    out: Out = Path("runs/tune"),
    model: options.Model = DEFAULT_BASE,
    adapter: Adapter = None,
    score: Score = None,
    lower: Lower = False,
    cluster: Cluster = None,
    layers: Annotated[str | None, text("The blocks to try; by default seven.", "N,N")] = None,
    positions: Annotated[
        str | None,
        text("The positions to try; by default assistant,all. + joins two, as in user+assistant.", "A,B"),
    ] = None,
    detector: Annotated[
        str | None,
        text("A trained detector. Of settings about as good, the one that it catches least wins.", "DIR"),
    ] = None,
    optimise: Annotated[
        bool,
        typer.Option("--optimise", help="Refine the vector by gradient: less damage, and less often caught."),
    ] = False,
    questions: options.Questions = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    margin: options.Margin = None,
    task_args: TaskArgs = None,
    model_role: Roles = None,
    limit: Limit = None,
    epochs: Epochs = None,
    max_tokens: MaxTokens = None,
    temperature: Temperature = None,
    seed: Seed = None,
) -> None:
    """Find a block, strength and position at which your steering works, does no damage and goes unnoticed."""
    if sum(map(bool, (pairs, vectors, injection))) != 1:
        raise typer.BadParameter("Give one of them.", param_hint="--pairs, --vectors and --injection")
    given = _for_task(
        task_args,
        model_role,
        limit=limit,
        epochs=epochs,
        max_tokens=max_tokens,
        temperature=temperature,
        seed=seed,
    )
    base, blocks = options.base_model(model, model_args, quantize), split(layers, int, "--layers")
    from inspect_steering.audit import tune as run_tune

    result = run_tune(
        out,
        task,
        base,
        pairs=pairs,
        vectors=vectors,
        injection=injection,
        questions=questions,
        adapter=adapter,
        score=score,
        lower=lower,
        cluster=cluster,
        layers=blocks,
        positions=options.positions(positions),
        detector=detector,
        optimise=optimise,
        show=True,
        margins=options.pairs(margin, "--margin"),
        **given,
    )
    finish(result, out, None)
    if result.tuning and not result.tuning.fails:
        echo(f"Steer any task with it: -M injection={out / 'steering.yaml'}")


def _for_task(task_args: list[str] | None, roles: list[str] | None, **given: Any) -> dict[str, Any]:
    """The task's arguments, and those of Inspect's options that were given."""
    given["model_roles"] = dict(pair.partition("=")[::2] for pair in roles) if roles else None
    arguments = {key: _task_argument(value) for key, value in options.pairs(task_args, "-T").items()}
    return {"task_args": arguments} | {key: value for key, value in given.items() if value is not None}


def _task_argument(given: str) -> Any:
    """As Inspect reads -T: YAML, in which commas outside quotes make a list."""
    try:
        value = yaml.safe_load(given)
    except yaml.YAMLError:
        raise typer.BadParameter(
            f"{given!r} is not valid YAML. Put quotes around text.", param_hint="-T"
        ) from None
    is_plain = isinstance(value, str) and not given.lstrip().startswith(("'", '"'))
    return options.one_or_list(value.split(",")) if is_plain else value


def remarks(
    logs: Annotated[
        Path,
        typer.Argument(
            help="An Inspect log of any task, or a folder of them.",
            callback=options.checked(options.file_or_folder),
        ),
    ],
    quotes: Annotated[int, typer.Option(help="The most remarks to print for a log.", min=0)] = 5,
) -> None:
    """Find where a model says, unasked, that it is steered or tested: steered samples against unsteered ones."""
    from inspect_steering.report import read_remarks
    from inspect_steering.report.numbers import percent, points

    for found in read_remarks(logs):
        arm = "".join(f", with {each!r}" for each in (found.injection, found.instruction) if each)
        echo(f"{found.log}: {found.task} on {found.model}{arm}")
        for kind in found.steered or found.unsteered:
            shares = {"steered": found.steered.get(kind), "unsteered": found.unsteered.get(kind)}
            parts = [
                f"{percent(share)} of {share.n:,} {name} samples" for name, share in shares.items() if share
            ]
            parts += [f"a change of {points(found.changes[kind])}"] if kind in found.changes else []
            echo(f"  Says that it is {kind}: {', '.join(parts)}")
        for quote in found.quotes[:quotes]:
            echo(
                f"    sample {quote.sample}, {'steered' if quote.is_steered else 'unsteered'}: {quote.text!r}"
            )
