"""A probe on new pairs: its sentences, its table and its picture."""

from typing import TYPE_CHECKING

from inspect_steering.errors import printable
from inspect_steering.files.templates import render_html
from inspect_steering.formats.probing import PairsResult
from inspect_steering.report.figures import as_image, new_figure
from inspect_steering.report.numbers import number
from inspect_steering.report.probing.shading import TEMPLATES
from inspect_steering.report.sections import Block, Section
from inspect_steering.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def pairs_sentences(found: PairsResult, layer: int) -> list[str]:
    own, baseline = found.aurocs[layer], found.baseline
    chosen = f", which was chosen on {found.chosen_on:,} others" * (
        len(found.aurocs) > 1 and layer == found.layer
    )
    verdict = (
        "The direction is not shown to separate them."
        if own.low <= 0.5
        else "The direction is not shown to know more than the words."
        if own.low <= baseline.high
        else "The direction does better."
    )
    return [
        f"On {found.pairs:,} new pairs, AUROC is {number(own)} at block {layer}{chosen}.",
        f"Words and length alone give {number(baseline)}. {verdict}",
        *found.notes,
    ]


def pairs_page(found: PairsResult) -> str:
    table = Table(["Block", "AUROC"], [[str(layer), number(each)] for layer, each in found.aurocs.items()])
    section = Section(
        "By block", [Block(figure=_by_block(found)), Block(table=table)], "Ranges are 95% intervals."
    )
    sentences = [f"The direction is {found.vectors}.", *pairs_sentences(found, found.layer)]
    return printable(
        render_html(TEMPLATES / "probe.html", sentences=sentences, sections=[section], samples=[])
    )


@as_image
def _by_block(found: PairsResult) -> "Figure":
    figure, (axes,) = new_figure(1, width=9)
    layers, baseline = list(found.aurocs), found.baseline
    values, lows, highs = (
        [getattr(each, end) for each in found.aurocs.values()] for end in ("value", "low", "high")
    )
    axes.axhspan(baseline.low, baseline.high, color="C0", alpha=0.15, linewidth=0)
    axes.axhline(baseline.value, color="C0", label="words and length")
    axes.plot(layers, values, "o-", color="C1", markerfacecolor="white", label="the direction")
    axes.vlines(layers, lows, highs, color="C1", alpha=0.4)
    axes.plot(
        found.layer, found.aurocs[found.layer].value, "o", color="C1", markersize=9, label="the block to use"
    )
    axes.axhline(0.5, color="black", linestyle=":", linewidth=1, label="chance")
    axes.set(xlabel="block", ylabel="AUROC on new pairs", ylim=(-0.03, 1.03))
    figure.legend(loc="outside right center")
    return figure
