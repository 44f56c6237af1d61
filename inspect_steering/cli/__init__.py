"""The `inspect-steering` command. Commands import what they need when they run, so `--help` is quick."""

import ctypes
import platform
import sys

import typer

from inspect_steering.cli import auditing, experimenting, making, steering
from inspect_steering.console import heartbeat
from inspect_steering.errors import SteeringError

app = typer.Typer(
    help="Measure whether a language model can tell that its activations are steered.",
    epilog="Exit codes: 0 done, 1 error or missing evidence, 2 bad usage, 3 a target met --fail-on.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    auditing.audit,
    experimenting.experiment,
    making.train,
    auditing.report,
    steering.vectors,
    steering.level,
    steering.controls,
    auditing.sweep,
    experimenting.remarks,
):
    app.command()(command)


def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the system and faults it in again, which slows a CPU by a tenth."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 2**29)


def main() -> None:
    _keep_freed_memory()
    try:
        with heartbeat():
            app(prog_name="inspect-steering")
    except (SteeringError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
