"""Progress for people."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

HEARTBEAT_SECONDS = 50


def progress_bars(shown: bool = True) -> Progress:
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        "left",
    )
    return Progress(
        *columns,
        console=Console(stderr=True),
        disable=not shown,
        refresh_per_second=2,
        speed_estimate_period=120,
    )


@contextmanager
def heartbeat() -> Iterator[None]:
    """Print a line now and then where no progress bar shows, since a CI job that stays silent gets killed."""
    done, started, output = threading.Event(), time.monotonic(), sys.stdout

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            print(
                f"Still running, after {(time.monotonic() - started) / 60:.0f} min.", file=output, flush=True
            )

    if not (output.isatty() and sys.stderr.isatty()):
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
