"""Progress output: bars in a terminal, and plain lines in a pipe."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.text import Text

from inspect_steering.errors import printable

HEARTBEAT_SECONDS = 30

_running: list["Bars"] = []
_counting: list[tuple["Bars", TaskID]] = []


class Bars(Progress):
    """Progress bars on stderr. `heartbeat` reports their state where no bar can be drawn."""

    def __init__(self, shown: bool = True) -> None:
        title = TextColumn("{task.description}", markup=False)
        super().__init__(
            *(title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"),
            console=Console(stderr=True),
            disable=not shown,
            refresh_per_second=2,
            speed_estimate_period=120,
        )

    def start(self) -> None:
        _running.append(self)
        if self.console.is_terminal:
            super().start()

    def stop(self) -> None:
        _running.remove(self)
        if self.console.is_terminal:
            super().stop()

    @contextmanager
    def counting(self, bar: TaskID, samples: int) -> Iterator[None]:
        """Advance a bar as each sample ends, and at the end by the rest of `samples` that was resumed."""
        done = next(each.completed for each in self.tasks if each.id == bar)
        _counting.append((self, bar))
        try:
            yield
        finally:
            _counting.pop()
        self.update(bar, completed=done + samples)

    def say(self, text: str) -> None:
        """Print a line above the bars. It is printed in a pipe too."""
        if not self.disable:
            self.console.print(plain(text), soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    """Wrap untrusted text so that rich's markup and control codes in it have no effect."""
    return Text(printable(text), style)


def echo(text: str, err: bool = False) -> None:
    print(printable(text), file=sys.stderr if err else sys.stdout, flush=True)


def count_sample() -> None:
    for bars, bar in _counting:
        bars.advance(bar)


@contextmanager
def working_on(title: str, shown: bool) -> Iterator[None]:
    """Show a stage that has no progress to count."""
    with Bars(shown) as bars:
        stage = bars.add_task(title, total=None)
        yield
        bars.remove_task(stage)


def _status() -> str | None:
    """How far the latest unfinished stage is, and how long it has left."""
    for stage in reversed([stage for bars in _running for stage in bars.tasks if not stage.finished]):
        if stage.total is None:
            return stage.description
        text = f"{stage.description}: {stage.completed:,.0f} of {stage.total:,.0f}"
        # A batch's samples end together, so the first few say little about the rest.
        if stage.completed >= stage.total / 5 and stage.elapsed and stage.remaining:
            minutes = stage.elapsed * stage.remaining / stage.completed / 60
            text += f", about {minutes:.0f} min left" if minutes >= 1 else ", under 1 min left"
        return text
    return None


@contextmanager
def heartbeat() -> Iterator[None]:
    """Print a line now and then where no progress bar shows, since a CI job that stays silent gets killed."""
    done, started, output = threading.Event(), time.monotonic(), sys.stdout

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            minutes = (time.monotonic() - started) / 60
            print(f"[{minutes:.1f} min] {printable(_status() or 'Still running.')}", file=output, flush=True)

    if not (output.isatty() and sys.stderr.isatty()):
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
