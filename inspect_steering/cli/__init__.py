"""The `inspect-steering` command. Commands import what they need when they run, so `--help` is quick."""

import sys

import typer

from inspect_steering.cli.audits import audit, report, sweep
from inspect_steering.cli.experiments import experiment, remarks, tune
from inspect_steering.cli.steering import controls, level, probe, vectors
from inspect_steering.cli.training import train
from inspect_steering.cli.trying import try_steering
from inspect_steering.console import echo, heartbeat
from inspect_steering.errors import SteeringError
from inspect_steering.models.allocation import tune_allocation

app = typer.Typer(
    help="Measure whether a language model can tell that its activations are steered.",
    epilog="Exit codes: 0 done, 1 error or missing evidence, 2 bad usage, 3 a gate failed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("try", rich_help_panel="Main commands")(try_steering)
for command in (audit, experiment, tune, vectors, probe, report):
    app.command(rich_help_panel="Main commands")(command)
for other in (train, sweep, level, controls, remarks):
    app.command(rich_help_panel="Further commands")(other)


def main() -> None:
    tune_allocation()
    try:
        with heartbeat():
            app(prog_name="inspect-steering")
    except (SteeringError, OSError) as error:
        echo(f"Error: {error}", err=True)
        sys.exit(1)
