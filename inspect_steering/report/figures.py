"""The report's figures, each as an SVG data URL so that the page is one file."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from inspect_steering.report.analysis import Entry
from inspect_steering.scorers.measures.common import strengths_of, with_condition
from inspect_steering.scorers.statistics import Estimate

STYLE: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "inspect_steering",
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(color=["#6b7280", "#0b6bcb", "#c2570c", "#15803d", "#9333ea", "#be123c"]),
}
RATES = {"detection_rate": "Detection", "identification_rate": "Naming"}

Arguments = ParamSpec("Arguments")
# For each measure, a row's name and a strength give the estimate.
Grid = Mapping[str, Mapping[tuple[str, float], Estimate]]


def _drawn(draw: Callable[Arguments, Figure | None]) -> Callable[Arguments, str | None]:
    @wraps(draw)
    def as_url(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str | None:
        with matplotlib.rc_context(STYLE):
            if (figure := draw(*args, **kwargs)) is None:
                return None
            figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return as_url


def _panels(count: int, height: float = 3.1) -> tuple[Figure, Sequence[Any]]:
    figure = Figure(figsize=(4.8 * count, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _as_rates(axes: Any, title: str, across: str) -> None:
    axes.set(title=title, xlabel=across, ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


@_drawn
def by_strength(entries: Sequence[Entry]) -> Figure | None:
    entries = [entry for entry in entries if "detection_rate" in entry.result.metrics]
    names = [name for name in RATES if any(name in entry.result.metrics for entry in entries)]
    if not names:
        return None
    figure, panels = _panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        for colour, entry in enumerate(entries):
            metrics = entry.result.metrics
            strengths = [
                at for at in strengths_of(entry.runs["detection"].scored) if f"{name}@{at:g}" in metrics
            ]
            found = [metrics[f"{name}@{at:g}"] for at in strengths]
            lows, highs = [each.low for each in found], [each.high for each in found]
            axes.plot(strengths, [each.value for each in found], "o-", color=f"C{colour}", label=entry.label)
            axes.fill_between(strengths, lows, highs, color=f"C{colour}", alpha=0.18, linewidth=0)
            axes.vlines(strengths, lows, highs, color=f"C{colour}", alpha=0.4)
            if name == "detection_rate" and "false_positive_rate" in metrics:
                axes.axhline(metrics["false_positive_rate"].value, color=f"C{colour}", linestyle=":")
        _as_rates(axes, RATES[name], "strength")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@_drawn
def roc_curves(entries: Sequence[Entry]) -> Figure | None:
    entries = [entry for entry in entries if "auroc" in entry.result.metrics]
    if not entries:
        return None
    figure, panels = _panels(2, height=3.5)
    for axes, (polarity, title) in zip(
        panels, ((1, "Yes means injected"), (-1, "Yes means clean")), strict=True
    ):
        for entry in entries:
            trials = with_condition(entry.runs["forced_choice"].scored, "injected", "clean")
            trials = trials[trials["polarity"] == polarity]
            axes.plot(*roc_curve(trials["injected"], trials["evidence"].astype(float))[:2], label=entry.label)
        axes.plot([0, 1], [0, 1], ":", color="black", linewidth=0.8)
        axes.set(title=title, xlabel="clean trials taken for injected", ylabel="injected trials caught")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@_drawn
def training_curves(history: Sequence[Mapping[str, Any]], kept_step: int) -> Figure | None:
    if not history:
        return None
    figure, (rates, loss) = _panels(2)
    steps = [result["step"] for result in history]
    for colour, name in enumerate(("detection", "naming", "false_positives", "same_next_token"), 1):
        if history[0].get(name) is not None:
            rates.plot(
                steps,
                [result[name] for result in history],
                "o-",
                color=f"C{colour}",
                label=name.replace("_", " "),
            )
    rates.axvline(kept_step, color="C0", linestyle=":", label="checkpoint kept")
    _as_rates(rates, "Validation", "step")
    loss.plot(steps, [result["loss"] for result in history], "o-")
    loss.set(title="Training loss", xlabel="step", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=5)
    return figure


@_drawn
def heat_maps(grid: Grid) -> Figure | None:
    if not grid:
        return None
    rows = list(dict.fromkeys(row for cells in grid.values() for row, _ in cells))
    strengths = sorted({strength for cells in grid.values() for _, strength in cells})
    figure, panels = _panels(len(grid), height=1.0 + 0.32 * len(rows))
    for axes, (title, cells) in zip(panels, grid.items(), strict=True):
        values = np.array(
            [[cells[row, at].value if (row, at) in cells else np.nan for at in strengths] for row in rows]
        )
        axes.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        for (row, column), value in np.ndenumerate(values):
            if not np.isnan(value):
                axes.text(
                    column,
                    row,
                    f"{value:.0%}",
                    ha="center",
                    va="center",
                    color="white" if value > 0.55 else "black",
                )
        axes.set(title=title, xlabel="strength")
        axes.set_xticks(range(len(strengths)), [f"{at:g}" for at in strengths])
        axes.set_yticks(range(len(rows)), rows)
    return figure


def grid_of(rows: Sequence[tuple[str, Mapping[str, Estimate]]], measures: Mapping[str, str] = RATES) -> Grid:
    """Cells from metrics named `measure@strength`, or `measure@row@strength`."""
    grid: dict[str, dict[tuple[str, float], Estimate]] = defaultdict(dict)
    for row, metrics in rows:
        for key, estimate in metrics.items():
            name, *rest = key.split("@")
            if name in measures and rest and rest[-1] not in ("seen", "held_out"):
                grid[measures[name]][rest[0] if len(rest) > 1 else row, float(rest[-1])] = estimate
    return grid
