"""Drawing figures, each as an SVG data URL so that the page is one file.

Matplotlib loads on the first figure, since a task's metrics import its parts too.
"""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np

from inspect_steering.analysis.measures import Measures, MetricKey
from inspect_steering.errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STYLE: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "inspect_steering",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
COLOURS = ["#6b7280", "#0b6bcb", "#c2570c", "#15803d", "#9333ea", "#be123c"]

Arguments = ParamSpec("Arguments")


def as_image(draw: Callable[Arguments, "Figure | None"]) -> Callable[Arguments, str | None]:
    """Make a function that draws a figure return its URL, drawn in the report's style."""

    @wraps(draw)
    def as_url(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str | None:
        from matplotlib import rc_context
        from matplotlib.rcsetup import cycler
        from matplotlib.text import Text

        with rc_context(STYLE | {"axes.prop_cycle": cycler(color=COLOURS)}):
            if (figure := draw(*args, **kwargs)) is None:
                return None
            for text in figure.findobj(Text):
                text.set_text(printable(text.get_text()))
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return as_url


def new_figure(panels: int, height: float = 3.1, width: float = 4.8) -> tuple["Figure", Sequence[Any]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * panels, height), layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def show_as_rates(axes: Any, title: str, across: str) -> None:
    axes.set(title=title, xlabel=across, ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter("{x:.0%}")


@as_image
def heat_maps(rows: Mapping[str, Measures], titles: Mapping[str, str]) -> "Figure | None":
    """A panel for each measure in `titles` that was taken, with `rows` down it and strengths across."""
    taken = {name: [at for row in rows.values() for at in row.strengths(name)] for name in titles}
    names = [name for name in titles if taken[name]]
    if not names:
        return None
    strengths = sorted({at for found in taken.values() for at in found})
    figure, panels = new_figure(len(names), height=1.0 + 0.32 * len(rows))
    for axes, name in zip(panels, names, strict=True):
        cells = [[row.get(MetricKey(name, strength=at)) for at in strengths] for row in rows.values()]
        values = np.array([[each.value if each else np.nan for each in row] for row in cells])
        axes.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for (row, column), value in np.ndenumerate(values):
            if not np.isnan(value):
                colour = "white" if value > 0.55 else "black"
                axes.text(column, row, f"{value:.0%}", ha="center", va="center", color=colour)
        axes.set(title=titles[name], xlabel="strength")
        axes.set_xticks(range(len(strengths)), [f"{at:g}" for at in strengths])
        axes.set_yticks(range(len(rows)), list(rows))
    return figure
