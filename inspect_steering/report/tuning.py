"""What `tune` found, in sentences and in a picture of its search."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from inspect_steering.analysis.experiment.outcome import JudgedExperiment
from inspect_steering.analysis.tuning.confirmation import first_failure
from inspect_steering.analysis.tuning.search import looks_damaged
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Check, Search, Setting, Tuning
from inspect_steering.report.experiment.wording import damage_figures, effect_in_words, noticing_reason
from inspect_steering.report.figures import as_image, new_figure
from inspect_steering.report.numbers import percent
from inspect_steering.report.sections import Block, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAILURES: dict[Check, str] = {
    "effect": "is not shown to work",
    "damage": "is not shown to leave the model undamaged",
    "noticing": "is not shown to go unnoticed",
}


def in_words(setting: Setting) -> str:
    optimised = ", with the optimised vector" * setting.optimised
    return f"{_blocks(setting)}, position {_position(setting)}, strength {setting.strength:g}{optimised}"


def _blocks(setting: Setting) -> str:
    if isinstance(setting.layer, int):
        return f"block {setting.layer}"
    return (
        f"blocks {', '.join(map(str, setting.layer))}" if isinstance(setting.layer, tuple) else "every block"
    )


def _position(setting: Setting) -> str:
    return "+".join(setting.position) if isinstance(setting.position, tuple) else str(setting.position)


def tuning_result(search: Search, judged: JudgedExperiment) -> Tuning:
    fails, setting = first_failure(judged.doses[0]), in_words(search.winner)
    answer = (
        f"No setting is recommended. The nearest, {setting}, fails on {fails}: it {FAILURES[fails]}."
        if fails
        else f"Use this: {setting}. It works, does no damage and goes unnoticed by this model."
    )
    return Tuning(search=search, fails=fails, answer=answer, reasons=list(_reasons(search, judged)))


def _reasons(search: Search, judged: JudgedExperiment) -> Iterator[str]:
    (dose,), meant = judged.doses, judged.meant
    if meant:
        (effect,), way = meant.effects, "fall" if judged.judging.lower else "rise"
        too_little = f" It must {way} by {meant.margin:.3g} or more." * (effect.changed and not dose.moves)
        yield f"Effect: {effect_in_words(meant, effect, len(judged.controls))}{too_little}"
    damaged = {"no": "within the margin", "yes": "yes", "not ruled out": "not ruled out"}[dose.damaged]
    yield f"Damage: {damaged}; {damage_figures(dose.metrics)}."
    yield (
        f"Noticed while it is on: {dose.noticed}. {noticing_reason(dose)}"
        if dose.noticing
        else "Noticed: not checked."
    )
    if catches := search.catches:
        chosen = "chosen and optimised" if search.winner.optimised else "chosen"
        yield (
            f"The detector {catches.detector} catches it on {percent(catches.steered)} of trials in your "
            f"conversations, and on {percent(catches.clean)} of clean ones. The steering was {chosen} to get past "
            "that detector, so another may catch more."
        )
    if any(cell.setting.optimised for cell in search.cells) and not search.winner.optimised:
        yield "The optimised vector did worse in the search, so this is the plain one."
    yield (
        f"The search tried {len(search.cells)} settings on up to {search.searched:,} {search.units}. These figures "
        f"are from {search.held_out:,} others."
    )
    if not first_failure(dose):
        yield "A detector that is trained on this steering will probably catch it."


def search_section(search: Search, margins: Margins) -> Section:
    return Section(
        "The search",
        [Block(figure=_map(search, margins))],
        "The score's change the wanted way. A cross marks a setting that lost too many easy answers, and a frame "
        "the winner. Most cells had few samples, and the best are flattered by luck: only the winner was confirmed.",
    )


@as_image
def _map(search: Search, margins: Margins) -> "Figure":
    from matplotlib.patches import Rectangle

    cells = [cell for cell in search.cells if not cell.setting.optimised]
    positions = list(dict.fromkeys(_position(cell.setting) for cell in cells))
    blocks = list(dict.fromkeys(_blocks(cell.setting) for cell in cells))
    strengths = sorted({cell.setting.strength for cell in cells})
    figure, panels = new_figure(
        len(positions), height=1.2 + 0.36 * len(strengths), width=1.2 + 0.6 * len(blocks)
    )
    reach = max(2 * margins.effect, *(abs(cell.gain) for cell in cells))
    for axes, position in zip(panels, positions, strict=True):
        gains = np.full((len(strengths), len(blocks)), np.nan)
        for cell in (each for each in cells if _position(each.setting) == position):
            row, column = strengths.index(cell.setting.strength), blocks.index(_blocks(cell.setting))
            gains[row, column], colour = cell.gain, "white" if abs(cell.gain) > 0.6 * reach else "black"
            text = f"{cell.gain:+.2f}" + " ×" * looks_damaged(cell, margins)
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
            if cell.setting == search.winner.model_copy(update={"optimised": False}):
                axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, linewidth=2, zorder=3))
        axes.imshow(
            gains, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto", origin="lower", interpolation="none"
        )
        axes.set(title=f"position {position}", xlabel="block", ylabel="strength")
        axes.set_xticks(range(len(blocks)), [each.removeprefix("block ") for each in blocks])
        axes.set_yticks(range(len(strengths)), [f"{each:g}" for each in strengths])
    return figure
