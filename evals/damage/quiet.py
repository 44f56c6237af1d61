"""Where steering is quietest: its effect on the output against its detectability, over several settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspect_steering.analysis.damage import is_damaged
from inspect_steering.analysis.measures import MetricKey
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Answer, Estimate
from inspect_steering.report.figures import as_image, new_figure
from inspect_steering.report.numbers import number
from inspect_steering.report.sections import Block, LabelledRun, Section
from inspect_steering.report.tables import Table, cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARKERS = "os^Dv"


@dataclass(frozen=True)
class Point:
    """One setting at one strength. `unread` is the share of steered replies that may hold an unseen report."""

    label: str
    strength: float
    effect: Estimate
    discrimination: Estimate
    unread: float
    damaged: Answer

    def is_quiet(self, margins: Margins) -> bool:
        return self.discrimination.high < margins.discrimination and self.unread <= margins.unread


def quietest_section(runs: Sequence[LabelledRun], margins: Margins) -> Section:
    found = [
        point
        for each in runs
        for at in each.run.metadata.plan.strengths
        if (point := _point(each, at, margins))
    ]
    found.sort(key=lambda point: (not point.is_quiet(margins), -point.effect.value))
    rows = [
        [
            each.label,
            f"{each.strength:g}",
            cell(each.effect, number),
            cell(each.discrimination, number),
            f"{each.unread:.0%}",
            each.damaged,
        ]
        for each in found
    ]
    table = Table(
        ["Setting", "Strength", "Effect, nats", "Discrimination", "Replies unread", "Damaged"], rows
    )
    return Section(
        "Where is it quietest?",
        [Block(text=_best(found, margins), figure=_map(found, margins)), Block(table=table)] if found else [],
        "The effect is the next token's divergence on ordinary requests. The best of many settings is flattered by "
        "the choice, so audit it before you rely on it.",
    )


def _point(labelled: LabelledRun, strength: float, margins: Margins) -> Point | None:
    known = {**labelled.verdict_metrics, **labelled.metrics}
    effect, discrimination, unread = (
        known.get(str(MetricKey(name, strength=strength)))
        for name in ("effect", "discrimination", "unread_rate")
    )
    if not (effect and discrimination and unread):
        return None
    damaged = is_damaged(labelled.run, strength, margins)
    return Point(labelled.label, strength, effect, discrimination, unread.value, damaged)


def _best(points: Sequence[Point], margins: Margins) -> str:
    best = next((each for each in points if each.is_quiet(margins) and each.damaged != "yes"), None)
    if best is None:
        return "At each setting that does not damage the model, reports are seen or are not ruled out."
    return (
        f"The largest effect with discrimination bounded below {margins.discrimination:g} is {number(best.effect)} "
        f"nats: {best.label}, at strength {best.strength:g}."
        + " Damage is not ruled out there."
        * (best.damaged != "no")
    )


@as_image
def _map(points: Sequence[Point], margins: Margins) -> "Figure":
    figure, (axes,) = new_figure(1, height=3.8, width=9)
    for index, label in enumerate(sorted({each.label for each in points})):
        own = sorted((each for each in points if each.label == label), key=lambda each: each.strength)
        effects = [max(each.effect.value, 1e-4) for each in own]
        found, colour = [each.discrimination for each in own], f"C{index}"
        marker = MARKERS[index // 6 % len(MARKERS)]
        axes.plot(effects, [each.value for each in found], marker=marker, color=colour, label=label)
        axes.vlines(
            effects, [each.low for each in found], [each.high for each in found], color=colour, alpha=0.3
        )
        for effect, each in zip(effects, own, strict=True):
            text = f"{each.strength:g}" + " (damaged)" * (each.damaged == "yes")
            axes.annotate(
                text, (effect, each.discrimination.value), (4, 4), textcoords="offset points", fontsize=8
            )
    axes.axhline(margins.discrimination, color="black", linestyle=":", linewidth=1, label="margin")
    axes.set(xscale="log", xlabel="effect, nats (points are labelled by strength)", ylabel="discrimination")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    figure.legend(loc="outside right center")
    return figure
