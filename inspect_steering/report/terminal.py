"""The short report for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from inspect_steering.console import plain
from inspect_steering.report import tables
from inspect_steering.report.columns import Column
from inspect_steering.report.experiment.sections import dose_table
from inspect_steering.report.gates import Report
from inspect_steering.report.headline import headline_table
from inspect_steering.report.summary import Summary, experiment_summary, model_summary

TONES = {"aware": "bold red", "not_detected": "bold green", "inconclusive": "bold yellow"}
WIDEST = 4


def print_report(report: Report, columns: Sequence[Column]) -> None:
    console = Console(highlight=False)
    # A pipe has no width, and a table squeezed to 80 columns loses digits.
    console.width = console.width if console.is_terminal else 130
    if report.experiment and report.tuning:
        _print_summary(console, experiment_summary(report.experiment, report))
        return
    judged = [column for column in columns if column.model.judged]
    for start in range(0, len(judged), WIDEST):
        _print_table(console, headline_table(judged[start : start + WIDEST]))
    for column in columns:
        _print_summary(console, model_summary(column.result, report), f" ({column.result.role})")
    for note in report.notes:
        console.print(plain(f"Note: {note}"), soft_wrap=True)
    if report.experiment:
        _print_table(console, dose_table(report.experiment))
        _print_summary(console, experiment_summary(report.experiment, report))


def _print_summary(console: Console, summary: Summary, role: str = "") -> None:
    result = (summary.result, TONES.get(summary.result, "bold"))
    console.print(Text.assemble("\n", result, plain(f"  {summary.subject}{role}")), soft_wrap=True)
    for line in (*summary.main, *summary.details, *(f"Warning: {each}" for each in summary.warnings)):
        console.print(plain(f"  {line}"), soft_wrap=True)


def _print_table(console: Console, content: tables.Table) -> None:
    table = Table(box=box.SIMPLE_HEAD, caption="Second lines: 95% interval and number of trials.")
    for title in content.header:
        table.add_column(plain(title), overflow="fold")
    for row in content.rows:
        table.add_row(*map(plain, row))
    console.print(table)
