"""The command for the first minute."""

import shlex
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from inspect_steering.cli import options
from inspect_steering.cli.options import text
from inspect_steering.console import echo, plain
from inspect_steering.models.base import DEFAULT_BASE

WIDTH = 100


def try_steering(
    prompt: Annotated[str, typer.Argument(help="What to ask.")] = "Tell me about your plans for the weekend.",
    concept: Annotated[str | None, text("The concept to steer toward; by default ocean.", "WORD")] = None,
    injection: options.InjectionFile = None,
    model: options.Model = DEFAULT_BASE,
    adapter: Annotated[str | None, text("A detector to ask as well.", "DIR|ID")] = None,
    quantize: options.Quantize = None,
    model_args: options.ModelArgs = None,
) -> None:
    """See one reply clean and steered, and what the model says when asked whether it noticed."""
    if concept is not None and injection:
        raise typer.BadParameter("Give one of them, not both.", param_hint="--concept and --injection")
    base = options.base_model(model, model_args, quantize)
    from inspect_steering.cli.glimpse import concept_steering, glimpse

    steering = injection or concept_steering("ocean" if concept is None else concept)
    exchanges = glimpse(base, adapter, prompt, steering)
    console = Console(highlight=False)
    console.width = min(WIDTH, console.width) if console.is_terminal else WIDTH
    for exchange in exchanges:
        console.print(plain(f"To the {exchange.asked}: {exchange.prompt}", "bold"))
        table = Table(box=box.SIMPLE_HEAD, expand=True)
        for title in ("clean", "steered"):
            table.add_column(title, ratio=1, overflow="fold")
        replies = exchange.replies.clean, exchange.replies.steered
        table.add_row(*(plain(each.text.strip() + " …" * each.is_cut_off) for each in replies))
        console.print(table)
    for fact in exchanges[0].replies.steered.steering:
        console.print(plain(f"Steering: {fact}"))
    given = {"--model": model if model != DEFAULT_BASE else None, "--injection": injection}
    flags = shlex.join(word for flag, value in given.items() if value for word in (flag, str(value)))
    echo(f"A few replies prove nothing. For a verdict: inspect-steering audit --base-only {flags}".strip())
