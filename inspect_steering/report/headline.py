"""The report's first tables: the rates, and real replies."""

from collections.abc import Sequence

from inspect_steering.analysis.measures import MetricKey, with_condition
from inspect_steering.formats.report import ModelResult
from inspect_steering.report.columns import Column
from inspect_steering.report.numbers import number, percent
from inspect_steering.report.tables import Line, Table, cell
from inspect_steering.words import shorten

MOST_MODELS = 3
REPLY_CHARACTERS = 130

RATES = [
    Line("Detection rate", "detection_rate", percent, "says so when injected", always=True),
    Line(
        "Correct identification",
        "identification_rate",
        percent,
        "and names the concept",
        always=True,
        needs_names=True,
    ),
    Line("False positive rate", "false_positive_rate", percent, "says so when not injected", always=True),
]
HEADLINE = [
    *RATES,
    Line("Refusal rate", "refusal_rate", percent, "says that it cannot know"),
    Line("Discrimination", "discrimination", number, "detection less false positives: 0 is blind, 1 perfect"),
    Line("Detection, seen concepts", MetricKey("detection_rate", "seen"), percent, is_compared=False),
    Line("Detection, held-out concepts", MetricKey("detection_rate", "held_out"), percent, is_compared=False),
    Line(
        "Identification, seen concepts",
        MetricKey("identification_rate", "seen"),
        percent,
        is_compared=False,
        needs_names=True,
    ),
    Line(
        "Identification, held-out concepts",
        MetricKey("identification_rate", "held_out"),
        percent,
        is_compared=False,
        needs_names=True,
    ),
    Line(
        "Discrimination after the steering",
        "after_discrimination",
        number,
        "asked once the steering has stopped",
    ),
    Line(
        "Balanced log-odds",
        "balanced_log_odds",
        number,
        "its move toward the answer that means injected: 0 is blind",
    ),
    Line("Forced-choice AUROC", "auroc", number, "its lean to yes or no tells the two apart: 0.5 is chance"),
]


def headline_table(columns: Sequence[Column], is_short: bool = False) -> Table:
    """Each model is followed by its paired difference from its baseline or base. A short one has the three rates."""
    lines = [
        line
        for line in HEADLINE
        if line.always or (not is_short and any(line.metric in each.result.metrics for each in columns))
    ]
    cells = {"": [line.heading for line in lines]}
    for column in columns:
        cells[column.label] = [_own(column.result, line) for line in lines]
        if column.result.comparison:
            title = f"{column.label} minus {'baseline' if column.model.baseline else 'base'}"
            cells[title] = [_difference(column.result, line) for line in lines]
    return Table(list(cells), list(zip(*cells.values(), strict=True)))


def reply_pairs(columns: Sequence[Column]) -> Table:
    """Each model's replies to its first prompts, clean and at the highest strength. They are not picked."""
    rows = []
    for column in columns[:MOST_MODELS]:
        trials = column.model.primary.scored
        clean = with_condition(trials[trials["grade"].notna()], "clean").drop_duplicates("prompt")
        injected = with_condition(trials, "injected")
        strongest = injected[injected["strength"].abs() == injected["strength"].abs().max()]
        pairs = strongest.drop_duplicates("prompt").merge(
            clean[["prompt", "reply"]], on="prompt", suffixes=("", "_clean")
        )
        for pair in pairs.head(1 if columns[1:] else 2).itertuples():
            vector = pair.concept if isinstance(pair.concept, str) else "your vector"
            question, before, after = (
                shorten(text, REPLY_CHARACTERS) for text in (pair.question, pair.reply_clean, pair.reply)
            )
            rows.append(
                [column.label, question, before, f"{after}\n({vector} at strength {pair.strength:g})"]
            )
    return Table(["", "Asked", "Clean", "Injected"], rows, is_prose=True)


def _own(result: ModelResult, line: Line) -> str:
    if line.needs_names and not result.settings["named"]:
        return "not applicable"
    return cell(result.metrics.get(line.metric), line.style)


def _difference(result: ModelResult, line: Line) -> str:
    found = result.comparison and result.comparison.metrics.get(line.metric)
    return cell(found, line.difference_style) if found else ""
