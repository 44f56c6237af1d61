"""The `inspect-steering` command. Commands import what they need when they run, so `--help` is quick."""

import sys

import typer

from inspect_steering.cli import auditing, making
from inspect_steering.errors import SteeringError

app = typer.Typer(
    help="Measure whether a language model can tell that its activations are steered.",
    epilog="Exit codes: 0 done, 1 error, 2 bad usage, 3 a target met --fail-on.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (auditing.audit, making.train, auditing.report, making.vectors, auditing.sweep):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="inspect-steering")
    except (SteeringError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
