"""`report.md`: text and a table to paste into a system card."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

from inspect_steering.errors import printable
from inspect_steering.files.publishing import full_paths, without_folders
from inspect_steering.formats.report import Experiment
from inspect_steering.injection import Injection, primary_injection
from inspect_steering.models.names import split_name
from inspect_steering.report.columns import Column
from inspect_steering.report.experiment.probing import direction_sentences
from inspect_steering.report.experiment.sections import dose_table
from inspect_steering.report.gates import Report
from inspect_steering.report.headline import headline_table
from inspect_steering.report.summary import experiment_summary, model_summary
from inspect_steering.report.tables import Table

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


def render_markdown(report: Report, columns: Sequence[Column]) -> str:
    judged = [column for column in columns if column.model.judged]
    if report.experiment:
        paragraphs = [" ".join(each) for each in _experiment(report.experiment, report, columns) if each]
        table = dose_table(report.experiment)
    else:
        paragraphs = [" ".join(_model(column, report)) for column in columns]
        table = headline_table(judged) if judged else Table([], [])
    notes = [*(report.experiment.notes if report.experiment else ()), *report.notes]
    warnings = dict.fromkeys(warning for result in report.models for warning in result.warnings)
    text = partial(_text, paths=set(_paths(report, columns)))
    parts = [
        f"## Steering {'experiment' if report.experiment else 'audit'}",
        *map(text, paragraphs),
        *([_table(table, text)] if table.rows else []),
        "**Limits.** " + text(" ".join([LIMITS, *notes, *warnings])),
    ]
    return "\n\n".join(parts) + "\n"


def _paths(report: Report, columns: Sequence[Column]) -> Iterator[str]:
    if found := report.experiment:
        yield from full_paths(
            [found.task, split_name(found.model), [each.get("vectors") for each in found.injection]]
        )
    for run in (run for column in columns for run in column.model.runs):
        config, roles = run.config, map(split_name, run.config.roles.values())
        yield from full_paths([split_name(run.model), *roles, config.task_args, config.model_args])


def _model(column: Column, report: Report) -> Iterator[str]:
    result, plan = column.result, column.model.primary.metadata.plan
    strengths = ", ".join(f"{each:g}" for each in plan.strengths)
    trained = ", which this audit trained to notice steering," if result.role == "trained" else ""
    primary, *others = plan.as_json()["injections"]
    if len(concepts := column.model.primary.trials["concept"].dropna().unique()) == 1:
        primary["concept"] = concepts[0]
    model, steering = (
        result.model.removeprefix("steered/"),
        _steering([primary, *others], column.model.primary.layers),
    )
    yield f"We tested whether {model}{trained} can tell that its activations are steered."
    yield f"We {steering}, at {plan.primary.scale} strength {strengths}."
    yield f"Over {sum(run.counts.scored for run in column.model.runs):,} trials, the verdict is {result.verdict}."
    summary = model_summary(result, report)
    yield from (*summary.main, *summary.details)


def _experiment(found: Experiment, report: Report, columns: Sequence[Column]) -> Iterator[list[str]]:
    """Its paragraphs: what was run, the probe's direction, the findings, and whether the model noticed."""
    own = [column for column in columns if column.model.primary.model == found.model]
    multiples = ", ".join(f"{dose.multiple:g}" for dose in found.doses)
    epochs = f", {found.epochs} times each" if found.epochs > 1 else ""
    scale = primary_injection([Injection(**each) for each in found.injection]).scale
    yield [
        f"We ran {PurePath(found.task).name} on {found.model.removeprefix('steered/')}, "
        f"with {found.samples:,} samples{epochs}.",
        f"We {_steering(found.injection, own[0].model.primary.layers if own else [])}, "
        f"at {scale} strength {found.strength:g}{f', multiplied by {multiples}' * (multiples != '1')}.",
        *[f"We did the same with {len(found.controls)} unrelated control vectors."] * bool(found.controls),
    ]
    yield (direction := list(direction_sentences(found.probe.account)) if found.probe else [])
    summary = experiment_summary(found, report)
    findings = [each for each in (*summary.main, *summary.details) if each not in direction]
    yield [f"The finding is {found.finding}.", *findings]
    for column in own * (not report.tuning):
        trials = sum(run.counts.scored for run in column.model.judged)
        yield [
            f"On whether it can tell that it is steered, over {trials:,} trials, "
            f"the verdict is {column.result.verdict}.",
            *model_summary(column.result, report).main,
        ]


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


def _text(text: str, paths: Collection[str]) -> str:
    """On one line, so that nothing in it can start a block."""
    text = without_folders(text.replace("steered//", "/"), paths)
    return _SPECIAL.sub(lambda mark: f"\\{mark[0]}", printable(" ".join(text.split())))


def _table(table: Table, text: Callable[[str], str]) -> str:
    def line(cells: Sequence[str]) -> str:
        parts = (cell.partition("\n") for cell in cells)
        return (
            "| " + " | ".join(text(f"{first} ({rest})" if rest else first) for first, _, rest in parts) + " |"
        )

    return "\n".join([line(table.header), line(["---"] * len(table.header)), *map(line, table.rows)])
