"""The short report for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inspect_steering.report.columns import ModelColumn
from inspect_steering.report.experiment.sections import dose_table
from inspect_steering.report.headline import headline_table
from inspect_steering.report.schema import Report
from inspect_steering.results import tables

TONES = {"aware": "bold red", "not_detected": "bold green", "inconclusive": "bold yellow"}
WIDEST = 4


def print_report(report: Report, columns: Sequence[ModelColumn]) -> None:
    console = Console(highlight=False)
    # A pipe has no width, and a table squeezed to 80 columns loses digits.
    console.width = console.width if console.is_terminal else 130
    judged = [column for column in columns if column.judged]
    for start in range(0, len(judged), WIDEST):
        _print_table(console, headline_table(judged[start : start + WIDEST]))
    for column in columns:
        result = column.result
        console.print(
            Text.assemble("\n", (result.verdict, TONES[result.verdict]), f"  {result.model} ({result.role})"),
            soft_wrap=True,
        )
        findings = [f"{task.task}: {task.finding}" for task in result.tasks if task.finding]
        compared = [result.comparison.reason] if result.comparison and report.baseline else []
        for line in (
            result.reason,
            *result.beside_verdict,
            *compared,
            *findings,
            *(f"Warning: {warning}" for warning in result.warnings),
        ):
            console.print(Text(f"  {line}"), soft_wrap=True)
    for note in report.notes:
        console.print(Text(f"Note: {note}"), soft_wrap=True)
    if experiment := report.experiment:
        _print_table(console, dose_table(experiment))
        console.print(Text.assemble((experiment.finding, "bold"), f"  {experiment.task}"))
        for line in (
            experiment.reason,
            experiment.recommendation,
            *(f"Warning: {note}" for note in experiment.notes),
        ):
            console.print(Text(f"  {line}"), soft_wrap=True)


def _print_table(console: Console, content: tables.Table) -> None:
    table = Table(box=box.SIMPLE_HEAD, caption="Second lines: 95% interval and number of trials.")
    for title in content.header:
        table.add_column(Text(title), overflow="fold")
    for row in content.rows:
        table.add_row(*map(Text, row))
    console.print(table)
