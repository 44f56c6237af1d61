"""Writing and reading a report's files."""

from pathlib import Path

import pandas as pd

from inspect_steering.analysis.experiment.arms import find_arms
from inspect_steering.analysis.experiment.outcome import judge_experiment
from inspect_steering.analysis.logs import read_runs
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.tuning.confirmation import search_of
from inspect_steering.console import working_on
from inspect_steering.errors import printable
from inspect_steering.files.paths import user_path
from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import check_format, write_text
from inspect_steering.formats.margins import GivenMargins, as_margins
from inspect_steering.report.experiment.results import experiment_result
from inspect_steering.report.gates import Report
from inspect_steering.report.markdown import render_markdown
from inspect_steering.report.ownership import require_replaceable, sealed
from inspect_steering.report.page import render_page
from inspect_steering.report.results import build_report
from inspect_steering.report.tables import inert
from inspect_steering.report.terminal import print_report
from inspect_steering.report.tuning import tuning_result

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
    require_replaceable(user_path(out))
    with working_on("Reading the logs and writing the report", show):
        runs, notes = read_runs(log_dir)
        report, columns = build_report(runs, notes, margins, baseline)
        if len(experiments := find_arms(log_dir)) == 1:
            judged = judge_experiment(experiments[0], [column.model for column in columns], margins)
            report.experiment = experiment_result(judged)
            if search := search_of(experiments[0]):
                report.tuning = tuning_result(search, judged)
        elif experiments:
            report.notes.append(
                f"These logs hold {len(experiments)} experiments. Report each from its own folder."
            )
        contents = {
            "report.html": printable(render_page(report, columns)),
            "report.md": sealed(render_markdown(report, columns)),
            # The mark makes spreadsheets read the file as UTF-8.
            "trials.csv": "\ufeff" + _frame(runs).map(inert).to_csv(index=False, lineterminator="\r\n"),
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
    parts = [run.trials.assign(model=run.model, task=run.task) for run in runs]
    frame = pd.concat(parts, ignore_index=True).rename(columns={"prompt": "prompt_id"})
    frame = frame.drop(columns=["reader", "features"], errors="ignore")
    # A trial with no grade neither detected nor missed.
    frame["detected"] = (
        frame["detected"].astype("boolean").where(frame["grade"].notna() & frame["yes"].isna())
    )
    rest = [name for name in frame.columns if name not in _FIRST_COLUMNS and frame[name].notna().any()]
    return frame[_FIRST_COLUMNS + rest]
