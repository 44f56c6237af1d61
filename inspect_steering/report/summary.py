"""What is said of each model and of an experiment. The page, Markdown, the terminal and notebooks all show this."""

from dataclasses import dataclass

from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Experiment, ModelResult, ReportFile
from inspect_steering.report.experiment.probing import awareness_findings, direction_sentences
from inspect_steering.report.experiment.wording import damage_findings, remark_findings


@dataclass(frozen=True)
class Summary:
    """A result in sentences.

    Attributes:
        result: The verdict, an experiment's finding, or whether `tune` confirmed a setting.
        subject: The model or the task that it is about.
        main: Why, and whatever must never be shown apart from it.
        details: What the other tasks and checks found.
    """

    result: str
    subject: str
    main: list[str]
    details: list[str]
    warnings: list[str]


def summaries(report: ReportFile) -> list[Summary]:
    found = [model_summary(result, report) for result in report.models]
    return [*found, experiment_summary(report.experiment, report)] if report.experiment else found


def model_summary(result: ModelResult, report: ReportFile) -> Summary:
    main, details = [result.reason], [*result.findings]
    main += _changed_margins(result.changed_margins)
    if result.comparison and report.baseline:
        main.append(result.comparison.reason)
    if result.thresholds:
        details.append(result.thresholds.text)
    details += result.learning
    for task in result.tasks:
        if task.finding:
            (main if task.flagged else details).append(f"{task.task}: {task.finding}")
    return Summary(result.verdict, result.model, main, details, result.warnings)


def _changed_margins(changed: dict[str, float]) -> list[str]:
    values = [
        f"{name} is {value:g}, not {Margins.model_fields[name].default:g}" for name, value in changed.items()
    ]
    return [f"Changed margins: {'; '.join(values)}."] * bool(values)


def experiment_summary(found: Experiment, report: ReportFile) -> Summary:
    if tuning := report.tuning:
        main = [tuning.answer, *tuning.reasons, *_changed_margins(report.models[0].changed_margins)]
        details = list(remark_findings(found.remarks, len(found.controls)))
        return Summary("no setting" if tuning.fails else "confirmed", found.task, main, details, found.notes)
    noticed = [
        f"At multiple {each.multiple:g} it noticed. {each.why}"
        for each in found.doses
        if each.noticed == "yes"
    ]
    details = [*damage_findings(found.doses), *remark_findings(found.remarks, len(found.controls)), *noticed]
    probed = [*direction_sentences(found.probe.account), *awareness_findings(found)] if found.probe else []
    return Summary(
        found.finding, found.task, [found.reason, found.recommendation, *probed], details, found.notes
    )
