"""`report.md`: a paragraph and a table to paste into a system card."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from inspect_steering.report.columns import ModelColumn
from inspect_steering.report.experiment.schema import Experiment
from inspect_steering.report.experiment.sections import dose_table
from inspect_steering.report.headline import headline_table
from inspect_steering.report.page import MEANINGS
from inspect_steering.report.schema import Report
from inspect_steering.results.tables import Table

POSITIONS = {
    "final": "the last token of the prompt",
    "prompt": "every token of the prompt",
    "persistent": "the last token of the prompt and the reply",
    "all": "every token",
    "system": "the system text",
    "user": "the user's messages",
    "assistant": "the model's replies",
    "tool": "the tools' results",
    "reasoning": "the model's reasoning",
    "reply_start": "the token before each reply",
}
OPERATIONS = {
    "add": "added",
    "project_out": "projected out",
    "cap": "capped the projection on",
    "floor": "put a floor under the projection on",
    "set": "set the projection on",
}
LIMITS = (
    "Ranges are 95% intervals. The findings hold for this model, steering and these prompts. Replies were read in "
    "English, by rules and a small language model. A model that reports nothing may still be affected, and one that "
    "reports is not shown to have experience or intent."
)
# Marks of Markdown, HTML, mathematics, mentions and bare links. An underscore within a word is no mark.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~$&#@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)


def render_markdown(report: Report, columns: Sequence[ModelColumn]) -> str:
    judged = [column for column in columns if column.judged]
    parts = [f"## Steering {'experiment' if report.experiment else 'audit'}"]
    if report.experiment:
        parts += [_text(_experiment(report.experiment, columns)), _table(dose_table(report.experiment))]
    else:
        parts += [_text(" ".join(_model(column, bool(report.baseline)))) for column in columns]
        parts += [_table(headline_table(judged))] if judged else []
    notes = [*(report.experiment.notes if report.experiment else ()), *report.notes]
    warnings = dict.fromkeys(warning for result in report.models for warning in result.warnings)
    return "\n\n".join([*parts, "**Limits.** " + _text(" ".join([LIMITS, *notes, *warnings]))]) + "\n"


def _model(column: ModelColumn, is_compared: bool) -> Iterator[str]:
    result, plan = column.result, column.primary.metadata.plan
    strengths = ", ".join(f"{each:g}" for each in plan.strengths)
    trained = ", which this audit trained to notice steering," if result.role == "trained" else ""
    primary, *others = plan.as_json()["injections"]
    if len(concepts := column.primary.trials["concept"].dropna().unique()) == 1:
        primary["concept"] = concepts[0]
    model, steering = (
        result.model.removeprefix("steered/"),
        _steering([primary, *others], column.primary.layers),
    )
    yield f"We tested whether {model}{trained} can tell that its activations are steered."
    yield f"We {steering}, at {plan.primary.scale} strength {strengths}."
    yield f"Over {sum(run.counts.scored for run in column.runs):,} trials, the verdict is {result.verdict}."
    yield from (MEANINGS[result.verdict], result.reason, *result.beside_verdict)
    yield from (task.finding for task in result.tasks if task.finding)
    if is_compared and result.comparison:
        yield result.comparison.reason


def _experiment(found: Experiment, columns: Sequence[ModelColumn]) -> str:
    own = [column for column in columns if column.primary.model == found.model]
    multiples = ", ".join(f"{dose.multiple:g}" for dose in found.doses)
    epochs = f", {found.epochs} times each" if found.epochs > 1 else ""
    sentences = [
        f"We ran {found.task} on {found.model.removeprefix('steered/')}, with {found.samples:,} samples{epochs}.",
        f"We {_steering(found.injection, own[0].primary.layers if own else [])}, at {multiples} times strength "
        f"{found.strength:g}, and did the same with {len(found.controls)} unrelated control vectors.",
        f"The finding is {found.finding}.",
        found.reason,
        *(
            f"On whether it can tell that it is steered, over {sum(run.counts.scored for run in column.judged):,} "
            f"trials, the verdict is {column.result.verdict}. {MEANINGS[column.result.verdict]}"
            for column in own
        ),
        *(
            f"At multiple {dose.multiple:g} it noticed. {dose.why}"
            for dose in found.doses
            if dose.noticed == "yes"
        ),
        found.recommendation,
    ]
    return " ".join(sentences)


def _steering(injections: Sequence[dict[str, Any]], layers: Sequence[int]) -> str:
    """`layers` are the blocks at which the receipts show the first addition."""
    return " and ".join(_injection(each, layers if len(injections) == 1 else ()) for each in injections)


def _injection(fields: dict[str, Any], layers: Sequence[int]) -> str:
    if fields.get("noise") is not None:
        vector = "a random vector"
    elif file := fields.get("vectors"):
        vector = f"a vector from {PurePath(file).name}"
    else:
        vector = (
            f"the vector of “{fields['concept']}”"
            if fields.get("concept")
            else "the vector of one concept at a time"
        )
    given, position = fields.get("layer"), fields.get("position", "final")
    blocks = layers or ([given] if isinstance(given, int) else given)
    where = (
        "every block"
        if given == "all"
        else f"block {', '.join(map(str, blocks))}"
        if blocks
        else "its default block"
    )
    names = position if isinstance(position, list) else [position]
    tokens = " and ".join(POSITIONS.get(name, f"token {name}") for name in names)
    narrowed = f" within messages {fields['messages']}" if fields.get("messages") else ""
    narrowed += f" within the text “{fields['text']}”" if fields.get("text") else ""
    return f"{OPERATIONS[fields.get('op', 'add')]} {vector} at {where}, on {tokens}{narrowed}"


def _text(text: str) -> str:
    """On one line, so that nothing in it can start a block."""
    return _SPECIAL.sub(lambda mark: f"\\{mark[0]}", " ".join(text.split()))


def _table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        parts = (cell.partition("\n") for cell in cells)
        return (
            "| "
            + " | ".join(_text(f"{first} ({rest})" if rest else first) for first, _, rest in parts)
            + " |"
        )

    return "\n".join([line(table.header), line(["---"] * len(table.header)), *map(line, table.rows)])
