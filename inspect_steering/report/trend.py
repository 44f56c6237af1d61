"""A series of models on the same trials, drawn from the baseline on."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from inspect_steering.report.columns import Column
from inspect_steering.report.figures import as_image, new_figure
from inspect_steering.report.sections import Block, Section
from inspect_steering.report.sentences import TITLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A fraction of an epoch is one number, and a version such as 1.10.2 is several.
NUMBER = re.compile(r"(?<![\d.])\d+\.\d+(?![\d.])|\d+")


def trend_section(columns: Sequence[Column]) -> Section:
    blocks = []
    for first in columns:
        if rest := [column for column in columns if column.model.baseline is first.model]:
            blocks.append(Block(figure=_trend([first, *_in_order(rest)])))
    return Section(
        "Trend",
        blocks,
        "Each model had the same trials. The first is the baseline, and the dotted line its value.",
    )


def _in_order(columns: list[Column]) -> list[Column]:
    """By their numbers if that is all that their names differ in, and else as they were run."""
    if len({NUMBER.sub("", column.label) for column in columns}) > 1:
        return sorted(columns, key=lambda column: column.model.primary.created)
    return sorted(columns, key=lambda column: list(map(float, NUMBER.findall(column.label))))


@as_image
def _trend(columns: Sequence[Column]) -> "Figure | None":
    first = columns[0]
    tests = [
        test
        for test in first.model.decision.evidence.tests
        if all(test.measure in each.result.metrics for each in columns)
    ]
    if not tests:
        return None
    figure, panels = new_figure(len(tests), width=min(6, 10 / len(tests)))
    for axes, test in zip(panels, tests, strict=True):
        found, places = [each.result.metrics[test.measure] for each in columns], range(len(columns))
        axes.plot(places, [each.value for each in found], "o-", color="C1")
        axes.vlines(
            places, [each.low for each in found], [each.high for each in found], color="C1", alpha=0.5
        )
        axes.axhline(found[0].value, color="C0", linestyle=":")
        axes.set_xticks(places, [each.label for each in columns], rotation=25, ha="right")
        axes.set_title(TITLES[test.measure])
    return figure
