"""The report's first table, which the page and the terminal both show."""

from collections.abc import Sequence

from inspect_steering.evals.registry import TASKS
from inspect_steering.report.columns import ModelColumn
from inspect_steering.report.schema import ModelResult
from inspect_steering.results.tables import Line, Table, cell


def headline_table(columns: Sequence[ModelColumn]) -> Table:
    """Each adapter is followed by its paired difference from its base."""
    parts = (entry.load_parts().verdict for entry in TASKS.values())
    lines = [
        line
        for part in filter(None, parts)
        for line in part.headline
        if line.always or any(line.metric in column.result.metrics for column in columns)
    ]
    cells = {"": [line.heading for line in lines]}
    for column in columns:
        cells[column.label] = [_own(column.result, line) for line in lines]
        if column.result.against_base:
            cells[f"{column.label} minus base"] = [_difference(column.result, line) for line in lines]
    return Table(list(cells), list(zip(*cells.values(), strict=True)))


def _own(result: ModelResult, line: Line) -> str:
    if line.needs_names and not result.settings["named"]:
        return "not applicable"
    return "no power" if line.metric in result.no_power else cell(result.metrics.get(line.metric), line.style)


def _difference(result: ModelResult, line: Line) -> str:
    found = result.against_base.get(line.metric)
    return cell(found, line.difference_style) if found and line.metric not in result.no_power else ""
