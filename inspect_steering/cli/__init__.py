"""The `inspect-steering` command. Commands import what they need when they run, so `--help` is quick."""

import ctypes
import platform
import sys

import typer

from inspect_steering.cli.audits import audit, report, sweep
from inspect_steering.cli.experiments import experiment, remarks, tune
from inspect_steering.cli.steering import controls, level, probe, vectors
from inspect_steering.cli.training import train
from inspect_steering.cli.trying import try_steering
from inspect_steering.console import echo, heartbeat
from inspect_steering.errors import SteeringError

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


def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the system and faults it in again, which slows a CPU by a tenth."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
        # The engine has a thread of its own, whose arena would hold nothing over 64 MB.
        for setting, value in {trim_threshold: 2**29, mmap_threshold: 2**29, most_arenas: 1}.items():
            ctypes.CDLL(None).mallopt(setting, value)


def main() -> None:
    _keep_freed_memory()
    try:
        with heartbeat():
            app(prog_name="inspect-steering")
    except (SteeringError, OSError) as error:
        echo(f"Error: {error}", err=True)
        sys.exit(1)
