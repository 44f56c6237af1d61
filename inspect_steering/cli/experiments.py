"""The commands for a user's own task and its logs."""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from inspect_steering.cli import options
from inspect_steering.cli.audits import finish
from inspect_steering.cli.options import split, text
from inspect_steering.console import echo
from inspect_steering.models.base import DEFAULT_BASE

TASK = "Your task, as for inspect eval"


def experiment(
    task: Annotated[str, typer.Argument(help="One task, as `inspect eval` takes it.")],
    injection: Annotated[str, text("Your steering.", "FILE.yaml")],
    out: Annotated[Path, text("Gets logs/ and the report. The same command resumes in it.", "DIR")] = Path(
        "runs/experiment"
    ),
    model: options.Model = DEFAULT_BASE,
    adapter: Annotated[str | None, text("An adapter for that base.", "DIR|ID")] = None,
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
    score: Annotated[
        str | None,
        text("The score that the steering is meant to move; by default the task's headline.", "NAME"),
    ] = None,
    lower: Annotated[bool, typer.Option("--lower", help="That score is meant to fall.")] = False,
    cluster: Annotated[
        str | None, text("The key of the samples' metadata that groups near-copies.", "KEY")
    ] = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
    margin: options.Margin = None,
    fail_on: options.FailOn = None,
    task_args: Annotated[
        list[str] | None, text("An argument of the task.", "KEY=VALUE", "-T", panel=TASK)
    ] = None,
    model_role: Annotated[list[str] | None, text("A model for a role.", "ROLE=MODEL", panel=TASK)] = None,
    limit: Annotated[int | None, typer.Option(help="The most samples.", min=1, rich_help_panel=TASK)] = None,
    epochs: Annotated[
        int | None, typer.Option(help="Runs of each sample.", min=1, rich_help_panel=TASK)
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(help="The limit of a reply.", min=1, rich_help_panel=TASK)
    ] = None,
    temperature: Annotated[
        float | None,
        typer.Option(
            help="0 is greedy. By default the task's, or the checkpoint's.", min=0, rich_help_panel=TASK
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For sampling.", rich_help_panel=TASK)] = None,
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
    given: dict[str, Any] = {
        "model_roles": dict(pair.partition("=")[::2] for pair in model_role) if model_role else None,
        "limit": limit,
        "epochs": epochs,
        "max_tokens": max_tokens,
        "temperature": temperature,
        "seed": seed,
        "turn": turn,
    }
    arguments = {key: _task_argument(value) for key, value in options.pairs(task_args, "-T").items()}
    from inspect_steering.audit import experiment as run_experiment

    result = run_experiment(
        out,
        task,
        injection,
        options.base_model(model, model_args, quantize),
        adapter=adapter,
        task_args=arguments,
        multiples=split(multiples, float, "--multiples") or (),
        controls=controls,
        prompts=prompt or (),
        trials=trials,
        answer_tokens=answer_tokens,
        score=score,
        lower=lower,
        cluster=cluster,
        show=True,
        margins=options.pairs(margin, "--margin"),
        **{key: value for key, value in given.items() if value is not None},
    )
    finish(result, out, fail_on)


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
    logs: Annotated[Path, typer.Argument(help="An Inspect log of any task, or a folder of them.")],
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
