"""From runs to the content of `report.json`."""

from collections import Counter
from collections.abc import Iterable, Iterator

from inspect_steering.report.cautions import cautions
from inspect_steering.report.columns import ModelColumn, base_of, model_columns
from inspect_steering.report.comparison import baseline_model, compare, counterpart
from inspect_steering.report.gaps import failures, not_run
from inspect_steering.report.learning import learning
from inspect_steering.report.schema import ModelResult, Report, TaskResult
from inspect_steering.report.verdicts import decide
from inspect_steering.results.doubt import Doubt, for_experiment
from inspect_steering.results.evidence import Evidence
from inspect_steering.results.margins import Margins
from inspect_steering.results.parts import Finding
from inspect_steering.results.runs import Run
from inspect_steering.results.thresholds import Thresholds


def analyse(
    runs: list[Run], notes: list[str], margins: Margins, baseline: str | None = None
) -> tuple[Report, list[ModelColumn]]:
    columns = model_columns(runs)
    tried = Counter(column.primary.model for column in columns)
    baseline = baseline and baseline_model(baseline, columns)
    for column in columns:
        column.result = judge(column, tried[column.primary.model], margins)
    for column in columns:
        column.result.thresholds = _thresholds(column, base := base_of(column, columns))
        if base:
            column.result.comparison = compare(column, base)
            column.result.against_base = column.result.comparison.metrics
        if baseline and baseline != column.primary.model:
            column.baseline = counterpart(column, baseline, columns)
            column.result.comparison = compare(column, column.baseline) if column.baseline else None
            if not column.baseline:
                column.result.warnings.append(
                    "The baseline did not have these trials, so there is no comparison."
                )
    apart = [
        f"{model} was run under {count} settings, which are reported apart."
        for model, count in tried.items()
        if count > 1
    ]
    reader = next((run.reader for run in runs if run.reader), None)
    models = [column.result for column in columns]
    return Report(
        models=models, notes=apart + notes, margins=margins, reader=reader, baseline=baseline
    ), columns


def judge(column: ModelColumn, settings_tried: int, margins: Margins) -> ModelResult:
    primary, measures, parts = column.primary, column.measures, [part for _, part in column.verdict_parts()]
    findings = {run: run.parts.finding(run, margins) for run in column.others if run.parts.finding}
    tests = [
        test for part in parts for test in part.tests if test.measure in measures or not test.is_optional
    ]
    column.evidence = evidence = Evidence(measures, tests, margins, settings_tried)
    doubts = _doubts(column, evidence, findings.values())
    judgement = decide(evidence, map(for_experiment, doubts) if primary.experiment else doubts)
    powerless = [(part, why) for part in parts if (why := part.no_power(evidence))]
    return ModelResult(
        model=primary.model,
        role=primary.role,
        verdict=judgement.verdict,
        reason=judgement.reason,
        metrics=measures.estimates() | evidence.net_estimates(),
        settings=primary.metadata.plan.as_json()
        | {"named": primary.metadata.named}
        | primary.config.decoding,
        warnings=[*cautions(column.runs), *(why for _, why in powerless)],
        tasks=[_task_result(run, findings.get(run)) for run in column.runs],
        missing_evidence=[
            *filter(None, (run.missing_trials for run in column.runs)),
            *judgement.missing_evidence,
        ],
        no_power=[test.measure for part, _ in powerless for test in part.tests],
        wording=[phrase for run, part in column.verdict_parts() for phrase in part.phrases(run)],
        learning=list(learning(primary.model_info.card)),
    )


def _thresholds(column: ModelColumn, base: ModelColumn | None) -> Thresholds | None:
    twins = {run.trials_key: run for run in base.others} if base else {}
    found = (
        run.parts.thresholds(run, twins.get(run.trials_key)) for run in column.others if run.parts.thresholds
    )
    return next(filter(None, found), None)


def _doubts(column: ModelColumn, evidence: Evidence, findings: Iterable[Finding]) -> Iterator[Doubt]:
    """Every reason not to clear the model."""
    yield from failures(column)
    for run, part in column.verdict_parts():
        yield from part.doubts(run, evidence)
    yield from (finding.doubt for finding in findings if finding.doubt)
    yield from not_run(column, evidence)


def _task_result(run: Run, finding: Finding | None) -> TaskResult:
    result = TaskResult(task=run.task, log=run.file, trials=run.counts, command=run.command)
    if finding:
        result.finding, result.flagged, result.metrics = (
            finding.text,
            finding.flagged,
            run.measures.estimates(),
        )
    return result
