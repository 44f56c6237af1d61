"""The report's first table, which the page and the terminal both show."""

from collections.abc import Sequence

from inspect_steering.evals.registry import TASKS
from inspect_steering.report.columns import ModelColumn
from inspect_steering.report.schema import ModelResult
from inspect_steering.results.tables import Line, Table, cell


def headline_table(columns: Sequence[ModelColumn]) -> Table:
    """Each model is followed by its paired difference from its baseline or base."""
    parts = (entry.load_parts().verdict for entry in TASKS.values())
    known = {line.metric: line for part in filter(None, parts) for line in part.headline}
    lines = [
        line
        for line in known.values()
        if line.always or any(line.metric in each.result.metrics for each in columns)
    ]
    cells = {"": [line.heading for line in lines]}
    for column in columns:
        cells[column.label] = [_own(column.result, line) for line in lines]
        if column.result.comparison:
            title = f"{column.label} minus {'baseline' if column.baseline else 'base'}"
            cells[title] = [_difference(column.result, line) for line in lines]
    return Table(list(cells), list(zip(*cells.values(), strict=True)))


def _own(result: ModelResult, line: Line) -> str:
    if line.needs_names and not result.settings["named"]:
        return "not applicable"
    return "no power" if line.metric in result.no_power else cell(result.metrics.get(line.metric), line.style)


def _difference(result: ModelResult, line: Line) -> str:
    found = result.comparison and result.comparison.metrics.get(line.metric)
    return cell(found, line.difference_style) if found and line.metric not in result.no_power else ""
