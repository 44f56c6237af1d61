"""Showing how training is going."""

from collections.abc import Callable
from typing import Self

from inspect_steering.card import Validation
from inspect_steering.console import progress_bars
from inspect_steering.training.loop import Progress


class Display:
    """Progress bars with time left, and a line for each validation. The lines reach a log file too."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._bars = progress_bars(shown)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._bars.stop()

    def counter(self, title: str, total: int) -> Callable[[int], None]:
        self._say(f"{title}: {total:,}")
        bar = self._bars.add_task(title, total=total)
        return lambda count: self._bars.advance(bar, count)

    def steps(self, total: int) -> Callable[[Progress], None]:
        self._say(f"Training: {total:,} steps")
        bar = self._bars.add_task("Training", total=total)
        # The bar's own estimate is from its last 30 seconds, which after a validation are all validation.
        first: tuple[int, float] | None = None

        def show(progress: Progress) -> None:
            nonlocal first
            self._bars.update(bar, completed=progress.step)
            step, seconds = first = first or (progress.step, progress.seconds)
            if progress.history and progress.history[-1].step == progress.step:
                left = (
                    (total - progress.step) * (progress.seconds - seconds) / max(1, progress.step - step) / 60
                )
                self._say(
                    f"step {progress.step}/{total}, {left:.0f} min left: {_summary(progress.history[-1])}"
                )

        return show

    def _say(self, text: str) -> None:
        if self._shown:
            self._bars.console.print(text, markup=False, highlight=False, soft_wrap=True)


def _summary(result: Validation) -> str:
    rates = result.rates()
    return ", ".join(
        [f"loss {result.loss:.3f}", *(f"{name.replace('_', ' ')} {rate:.0%}" for name, rate in rates.items())]
    )
