"""Progress for people, on standard error."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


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
