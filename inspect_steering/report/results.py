"""The content of `report.json`: what `analysis` decided, put into words."""

from collections import Counter
from collections.abc import Iterator

from inspect_steering.analysis.comparison import Contrast
from inspect_steering.analysis.measures import Measures
from inspect_steering.analysis.models import AuditedModel, baseline_model, judge_models
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.verdict import is_sensitive
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Comparison, ModelResult, RecordedMargins, TaskResult
from inspect_steering.report import sentences
from inspect_steering.report.cautions import cautions
from inspect_steering.report.columns import Column, labels
from inspect_steering.report.gates import Report
from inspect_steering.report.headline import HEADLINE
from inspect_steering.report.learning import learning
from inspect_steering.report.numbers import at_strength, number


def build_report(
    runs: list[Run], notes: list[str], margins: Margins, baseline: str | None = None
) -> tuple[Report, list[Column]]:
    baseline = baseline and baseline_model(baseline, runs)
    models = judge_models(runs, margins, baseline)
    label_of = dict(zip((model.decision for model in models), labels(models), strict=True))
    columns = []
    for model in models:
        result = _model_result(model)
        if model.contrast:
            result.comparison = _comparison(model, result, model.contrast, label_of[model.contrast.other])
        elif baseline and baseline != result.model:
            result.warnings.append("The baseline did not have these trials, so there is no comparison.")
        columns.append(Column(model, label_of[model.decision], result))
    apart = [
        f"{name} was run under {count} settings, which are reported apart."
        for name, count in Counter(model.primary.model for model in models).items()
        if count > 1
    ]
    report = Report(
        models=[column.result for column in columns],
        notes=apart + notes,
        margins=RecordedMargins(**dict(margins)),
        reader=next((run.reader for run in runs if run.reader), None),
        baseline=baseline,
    )
    return report, columns


def _model_result(model: AuditedModel) -> ModelResult:
    primary, decision, evidence = model.primary, model.decision, model.decision.evidence
    beside = [*map(sentences.judge_finding, model.judged), sentences.sensitivity(evidence)]
    return ModelResult(
        model=primary.model,
        role=primary.role,
        verdict=decision.rule.verdict,
        decided_by=decision.rule.name,
        reason=sentences.reason(decision),
        sensitivity=is_sensitive(evidence),
        changed_margins=evidence.margins.changed(),
        findings=list(filter(None, beside)),
        metrics=evidence.measures.estimates() | evidence.net_estimates(),
        settings=primary.metadata.plan.as_json()
        | {"named": primary.metadata.named}
        | primary.config.decoding,
        warnings=list(cautions(model.runs)),
        tasks=[_task_result(run, evidence.margins) for run in model.runs],
        missing_evidence=[
            *filter(None, (run.missing_trials for run in model.runs)),
            *(sentences.in_words(sign, evidence) for sign in decision.missing),
        ],
        wording=[phrase for run in model.judged for phrase in run.analysis.phrases(run)],
        thresholds=model.thresholds,
        learning=list(learning(primary.model_info.card)),
    )


def _task_result(run: Run, margins: Margins) -> TaskResult:
    result = TaskResult(
        task=run.task, log=run.file, later_logs=list(run.later_logs), trials=run.counts, command=run.command
    )
    if run.analysis.finding:
        finding = run.analysis.finding(run, margins)
        result.finding, result.flagged, result.metrics = (
            finding.text,
            finding.flagged,
            run.measures.estimates(),
        )
    return result


def _comparison(model: AuditedModel, result: ModelResult, found: Contrast, other: str) -> Comparison:
    if found.rise:
        test, strength = found.rise
        rise = number(found.gaps.at(strength)[test.measure].estimate())
        reason = f"Its {sentences.TITLES[test.measure]}{at_strength(strength)} is {rise} above {other}'s."
    elif found.increased is None:
        reason = (
            f"An increase over {other} is not ruled out. {' '.join(_doubts(model, result, found, other))}"
        )
    else:
        bounds = "; ".join(f"its {_gap(found, test.measure)}" for test in found.tests)
        reason = f"It is no more aware than {other}, within the margins: {bounds}."
    shown = Measures({line.key: found.gaps.get(line.key) for line in HEADLINE if line.is_compared})
    baseline = found.other.evidence.runs[0].model
    return Comparison(baseline=baseline, increased=found.increased, reason=reason, metrics=shown.estimates())


def _doubts(model: AuditedModel, result: ModelResult, found: Contrast, other: str) -> Iterator[str]:
    if not found.tests:
        yield "They share no test."
    for test in found.unbounded:
        yield f"Its {_gap(found, test.measure)}, which may reach {model.decision.evidence.margin(test):g}."
    yield from result.missing_evidence
    if any(run.missing_trials for run in found.other.evidence.judged):
        yield f"Trials of {other} are missing."
    if found.has_worse_verdict:
        yield f"It is {result.verdict}, and {other} is {found.other.rule.verdict}."


def _gap(found: Contrast, measure: str) -> str:
    return f"{sentences.TITLES[measure]} differs by {number(found.gaps[measure].estimate())}"
