"""An experiment's tables and its plot of dose and response."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from inspect_steering.formats.report import DoseResult, Effect, Experiment, ScoreResult
from inspect_steering.report.experiment.probing import awareness_rows
from inspect_steering.report.experiment.wording import band, figure, signed
from inspect_steering.report.figures import as_image, new_figure
from inspect_steering.report.numbers import number, percent
from inspect_steering.report.sections import Block, Section
from inspect_steering.report.tables import DAMAGE_LINES, Line, Table, cell, measure_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


QUOTES = 5
CHECKS = [
    *DAMAGE_LINES,
    Line("Discrimination, while steered", "discrimination", number),
    Line("Discrimination, after the steering", "after_discrimination", number),
    Line("Discrimination, from its own words", "own_words_discrimination", number),
    Line("Replies unread", "unread_rate", percent),
]


def experiment_sections(found: Experiment) -> Iterator[Section]:
    yield Section(
        "Did it work, beyond controls?",
        [
            *(
                Block(figure=_dose_response(score, found.doses))
                for score in [*found.scores, *awareness_rows(found)]
                if score.unsteered is not None
            ),
            Block(table=dose_table(found)),
        ],
        "Changes are from the unsteered run, paired by sample. Each control is an unrelated vector that moves the "
        "next token as much as yours does at multiple 1.",
    )
    rows = [
        [text, score.name, signed(change)]
        for score in found.scores
        for text, change in score.instructions.items()
    ]
    if rows:
        table = Table(["Instruction", "Score", "Change"], rows, is_prose=True)
        yield Section(
            "Would a prompt do as much?", [Block("Added to the system text, with no steering", table=table)]
        )
    checks = {f"Multiple {dose.multiple:g}": dose.metrics for dose in found.doses}
    reasons = [[f"{dose.multiple:g}", dose.noticed, dose.why] for dose in found.doses]
    quotes = [
        [f"{dose.multiple:g}", quote.sample, quote.text]
        for dose in found.doses
        for quote in (dose.remarks.quotes[:QUOTES] if dose.remarks else ())
    ]
    blocks = [
        Block(table=measure_table(checks, CHECKS)),
        Block("Did it notice?", table=Table(["Multiple", "Noticed", "Why"], reasons, is_prose=True)),
        Block("Unasked remarks, as a share of the samples", table=dose_table(found, found.remarks)),
        Block("The first remarks", table=Table(["Multiple", "Sample", "Remark"], quotes, is_prose=True)),
    ]
    yield Section("Damage and noticing, by dose", [block for block in blocks if not block.is_empty])


def dose_table(found: Experiment, scores: Sequence[ScoreResult] | None = None) -> Table:
    def row(score: ScoreResult, effect: Effect, dose: DoseResult) -> list[str]:
        change = cell(effect.change, signed)
        return [
            score.name,
            f"{dose.multiple:g}",
            figure(score.unsteered),
            figure(effect.steered),
            change,
            band(effect),
            effect.finding,
            dose.damaged,
            dose.noticed,
        ]

    return Table(
        [
            "Score",
            "Multiple",
            "Unsteered",
            "Steered",
            "Change",
            "Controls' changes",
            "Finding",
            "Damaged",
            "Noticed",
        ],
        [
            row(score, *pair)
            for score in scores or [*found.scores, *awareness_rows(found)]
            for pair in zip(score.effects, found.doses, strict=True)
        ],
    )


@as_image
def _dose_response(score: ScoreResult, doses: Sequence[DoseResult]) -> "Figure":
    plot, (axes,) = new_figure(1, height=3.6, width=10.5)
    _draw_controls(axes, score.effects)
    measured = {effect.multiple: effect.change for effect in score.effects if effect.change}
    line = sorted([(0, 0), *((multiple, change.value) for multiple, change in measured.items())])
    axes.plot(
        *zip(*line, strict=True),
        "o-",
        color="C1",
        markerfacecolor="white",
        label="your steering, with 95% intervals",
    )
    lows, highs = ([getattr(each, end) for each in measured.values()] for end in ("low", "high"))
    axes.vlines(list(measured), lows, highs, color="C1")
    if specific := [effect.multiple for effect in score.effects if effect.finding == "specific"]:
        axes.plot(
            specific,
            [measured[each].value for each in specific],
            "o",
            color="C1",
            markersize=8,
            label="specific",
        )
    for colour, (text, change) in enumerate(score.instructions.items(), 2):
        shown = text if len(text) < 36 else f"{text[:33]}..."
        axes.axhline(change.value, color=f"C{colour}", linestyle="--", linewidth=1, label=f"prompt: {shown}")
    axes.axhline(0, color="black", linewidth=0.6)
    ticks = {0.0: "0"} | {
        dose.multiple: f"{dose.multiple:g}"
        + "\ndamaged" * (dose.damaged == "yes")
        + "\nnoticed" * (dose.noticed == "yes")
        for dose in doses
    }
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set(
        title=f"{score.name}: {score.finding}",
        xlabel="multiple of your steering",
        ylabel=f"change from {score.unsteered:.3g} unsteered",
    )
    plot.legend(loc="outside right center")
    return plot


def _draw_controls(axes: Any, effects: Sequence[Effect]) -> None:
    if not (names := list(effects[0].controls)):
        return
    changes = dict(
        sorted(
            ({0.0: dict.fromkeys(names, 0.0)} | {each.multiple: each.controls for each in effects}).items()
        )
    )
    lows, highs = ([end(each.values()) for each in changes.values()] for end in (min, max))
    axes.fill_between(
        list(changes), lows, highs, color="C0", alpha=0.15, linewidth=0, label=f"{len(names)} control vectors"
    )
    for name in names:
        axes.plot(
            list(changes), [each[name] for each in changes.values()], color="C0", alpha=0.3, linewidth=0.6
        )
