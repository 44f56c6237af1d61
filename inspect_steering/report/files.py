"""Writing and reading a report's files."""

from pathlib import Path

import pandas as pd

from inspect_steering.files.paths import user_path
from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import check_format, write_text
from inspect_steering.report.analysis import analyse
from inspect_steering.report.experiment.analysis import analyse_experiment
from inspect_steering.report.logs import read_runs
from inspect_steering.report.markdown import render_markdown
from inspect_steering.report.page import render_page
from inspect_steering.report.schema import Report
from inspect_steering.report.terminal import print_report
from inspect_steering.results.margins import GivenMargins, as_margins
from inspect_steering.results.runs import Run
from inspect_steering.scorers.regrading import WORKING_COLUMNS

_FIRST_COLUMNS = [
    "model",
    "task",
    "id",
    "epoch",
    "status",
    "condition",
    "concept",
    "strength",
    "question",
    "reply",
    "grade",
]


def write_report(
    log_dir: str | Path,
    out: str | Path,
    show: bool = False,
    margins: GivenMargins = None,
    baseline: str | None = None,
) -> Report:
    """Write `report.html`, `report.md`, `report.json` and `trials.csv` under `out`, from the logs alone.

    Args:
        log_dir: A folder of Inspect logs, searched at any depth. Logs of other tasks are passed over, but
            for the arms of an experiment.
        out: Where to write.
        show: Also print the short table and the verdicts.
        margins: Those that differ from the defaults, as `{"discrimination": 0.05}`.
        baseline: A model in the logs, with which each other one is compared on the same trials.
    """
    margins = as_margins(margins)
    runs, notes = read_runs(log_dir)
    report, columns = analyse(runs, notes, margins, baseline)
    report.experiment = analyse_experiment(log_dir, report, columns)
    contents = {
        "report.html": render_page(report, columns),
        "report.md": render_markdown(report, columns),
        # The mark makes spreadsheets read the file as UTF-8.
        "trials.csv": "\ufeff" + _frame(runs).map(_inert).to_csv(index=False, lineterminator="\r\n"),
        "report.json": report.model_dump_json(indent=1) + "\n",
    }
    for name, text in contents.items():
        write_text(user_path(out) / name, text)
    if show:
        print_report(report, columns)
    return report


def read_report(path: str | Path) -> Report:
    """Open a `report.json`."""
    content = read_json(path)
    if isinstance(content, dict):
        check_format(content, path)
    return validated(Report, content, path)


def trials_frame(log_dir: str | Path) -> pd.DataFrame:
    """One row for each trial in a folder of logs. `status` is scored, errored or unscored."""
    return _frame(read_runs(log_dir)[0])


def _frame(runs: list[Run]) -> pd.DataFrame:
    parts = [run.trials.assign(model=run.model, task=run.task, log=run.file) for run in runs]
    frame = pd.concat(parts, ignore_index=True).rename(columns={"prompt": "prompt_id"})
    hidden = [*WORKING_COLUMNS, *(name for run in runs for name in run.parts.hidden_columns)]
    frame = frame.drop(columns=hidden, errors="ignore")
    # A trial with no grade neither detected nor missed.
    frame["detected"] = (
        frame["detected"].astype("boolean").where(frame["grade"].notna() & frame["yes"].isna())
    )
    rest = [name for name in frame.columns if name not in _FIRST_COLUMNS and frame[name].notna().any()]
    return frame[_FIRST_COLUMNS + rest]


def _inert(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    starts_formula = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if starts_formula else value
