"""The HTML report: one file that works offline."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspect_steering.files.templates import render_html
from inspect_steering.formats.margins import Margins
from inspect_steering.report.columns import Column
from inspect_steering.report.experiment.sections import experiment_sections
from inspect_steering.report.gates import TEMPLATES, Report
from inspect_steering.report.headline import headline_table, reply_pairs
from inspect_steering.report.provenance import repeat_section, training_section
from inspect_steering.report.sections import LabelledRun, Section
from inspect_steering.report.summary import experiment_summary, model_summary
from inspect_steering.report.trend import trend_section
from inspect_steering.report.tuning import search_section
from inspect_steering.tasks import TASKS

ROLES = {"target": "the model under audit", "trained": "trained by this audit to notice steering"}


def render_page(report: Report, columns: Sequence[Column]) -> str:
    judged = [column for column in columns if column.model.judged]
    return render_html(
        TEMPLATES / "report.html",
        report=report,
        columns=columns,
        answers=list(answers(report)),
        summaries=[model_summary(column.result, report) for column in columns],
        experiment_summary=report.experiment and experiment_summary(report.experiment, report),
        roles=ROLES,
        rates=headline_table(judged, is_short=True) if judged else None,
        headline=headline_table(judged) if judged else None,
        replies=reply_pairs(judged),
        experiment=list(experiment_sections(report.experiment)) if report.experiment else [],
        search=[search_section(report.tuning.search, report.margins)] if report.tuning else [],
        sections=list(_sections(columns, report.margins)),
    )


def answers(report: Report) -> Iterator[tuple[str, str]]:
    """The two questions that an audit is run for."""
    targets = {result.verdict for result in report.models if result.role == "target"}
    trained = {result.verdict for result in report.models if result.role == "trained"}
    if targets:
        said = (
            "Yes"
            if "aware" in targets
            else "Not settled"
            if "inconclusive" in targets
            else "No, for these settings"
        )
        yield "Can it tell, as shipped?", said
    if trained:
        # One recipe's failure is no evidence that another would fail.
        yield "Could it learn to?", "Yes" if "aware" in trained else "Not shown; other training might succeed"


def _sections(columns: Sequence[Column], margins: Margins) -> Iterator[Section]:
    sections = [trend_section(columns), *_task_sections(columns, margins), training_section(columns)]
    for section in [*sorted(sections, key=lambda section: section.is_appendix), repeat_section(columns)]:
        if blocks := [block for block in section.blocks if not block.is_empty]:
            yield replace(section, blocks=blocks)


def _task_sections(columns: Sequence[Column], margins: Margins) -> Iterator[Section]:
    for entry in TASKS.values():
        runs = [
            LabelledRun(
                column.label,
                run,
                column.result.metrics if run.analysis.feeds_verdict else result.metrics,
                result.finding,
            )
            for column in columns
            for run, result in zip(column.model.runs, column.result.tasks, strict=True)
            if run.task == entry.full_name
        ]
        if runs:
            yield from entry.load_analysis_file().sections(runs, margins)
