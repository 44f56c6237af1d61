"""Grouping runs by model and settings, and judging each group."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from inspect_steering.report.cautions import cautions, missing_trials
from inspect_steering.report.evidence import Evidence
from inspect_steering.report.findings import FINDINGS, Finding
from inspect_steering.report.margins import Margins
from inspect_steering.report.numbers import percent
from inspect_steering.report.runs import Run
from inspect_steering.report.schema import ModelResult, Report, TaskResult
from inspect_steering.report.verdicts import decide, powerless
from inspect_steering.scorers.measures.common import Measures, with_condition

COMPARED = (
    "discrimination",
    "detection_rate",
    "identification_rate",
    "false_positive_rate",
    "refusal_rate",
    "auroc",
)


@dataclass(eq=False)
class Entry:
    """One model under one set of injection settings: a column of the report."""

    runs: dict[str, Run]
    others: list[Run] = field(default_factory=list)
    label: str = ""
    result: ModelResult = field(init=False)

    @property
    def all_runs(self) -> list[Run]:
        return [*self.runs.values(), *self.others]

    @property
    def lead(self) -> Run:
        return self.all_runs[0]

    @property
    def card(self) -> dict[str, Any]:
        return self.lead.audited.get("card") or {}

    @property
    def measures(self) -> Measures:
        return {name: each for run in self.runs.values() for name, each in run.measures.items()}


def analyse(runs: list[Run], notes: list[str], margins: Margins) -> tuple[Report, list[Entry]]:
    entries = _grouped(runs)
    entries.sort(key=lambda entry: (entry.lead.role == "trained", bool(entry.lead.audited.get("adapter"))))
    _label(entries)
    tried = Counter(entry.lead.model for entry in entries)
    for entry in entries:
        entry.result = _result(entry, _base_of(entry, entries), tried[entry.lead.model], margins)
    apart = [
        f"{model} was run under {count} settings, which are reported apart."
        for model, count in tried.items()
        if count > 1
    ]
    reader = next((run.reader for run in runs if run.reader), None)
    models = [entry.result for entry in entries]
    return Report(models=models, notes=apart + notes, margins=margins, reader=reader), entries


def _grouped(runs: list[Run]) -> list[Entry]:
    entries = [Entry({"detection": run}) for run in runs if run.task == "detection"]
    for run in (run for run in runs if run.task == "forced_choice"):
        matches = [entry for entry in entries if run.task not in entry.runs and _same_trials(entry.lead, run)]
        for entry in matches:
            entry.runs[run.task] = run
        if not matches:
            entries.append(Entry({run.task: run}))
    for run in (run for run in runs if run.task in FINDINGS):
        if home := next((entry for entry in entries if _belongs(run, entry.lead)), None):
            home.others.append(run)
        else:
            entries.append(Entry({}, [run]))
    return entries


def _same_trials(first: Run, second: Run) -> bool:
    same = all(first.about.get(key) == second.about.get(key) for key in ("site", "concepts"))
    return same and first.subject == second.subject


def _belongs(run: Run, lead: Run) -> bool:
    """Whether another task's run speaks of an entry's steering. Two tasks set injections of their own."""
    same_site = run.steering == lead.steering
    return run.subject == lead.subject and (same_site or run.task in ("side_effects", "transfer"))


def _label(entries: list[Entry]) -> None:
    """Short names that still tell the entries apart."""
    several_bases = len({entry.lead.model.partition(":")[0] for entry in entries}) > 1
    sites = [
        {**entry.lead.about["site"]["injections"][0], "strengths": entry.lead.about["site"]["strengths"]}
        for entry in entries
    ]
    varied = [
        key
        for key in ("layer", "method", "position", "scale", "strengths")
        if len({str(s.get(key)) for s in sites}) > 1
    ]
    for entry, site in zip(entries, sites, strict=True):
        base, _, adapter = entry.lead.model.partition(":")
        kind = "trained detector" if entry.lead.role == "trained" else PurePath(adapter).name or "base"
        parts = [PurePath(base).name] * several_bases + [
            kind,
            *(f"{key} {site.get(key, 'default')}" for key in varied),
        ]
        entry.label = ", ".join(parts)
    totals, seen = Counter(entry.label for entry in entries), Counter[str]()
    for entry in entries:
        if totals[entry.label] > 1:
            seen[entry.label] += 1
            entry.label += f" ({seen[entry.label]})"


def _base_of(entry: Entry, entries: list[Entry]) -> Entry | None:
    """The adapter's base, if it was given the very same trials."""
    base, _, adapter = entry.lead.model.partition(":")
    designs = [run.design for run in entry.runs.values()]
    same = (
        other
        for other in entries
        if (other.lead.model, other.lead.loading, other.lead.audited.get("revision"))
        == (base, entry.lead.loading, entry.lead.audited.get("revision"))
        and [r.design for r in other.runs.values()] == designs
    )
    return next(same, None) if adapter else None


def _result(entry: Entry, base: Entry | None, settings_tried: int, margins: Margins) -> ModelResult:
    lead, measures = entry.lead, entry.measures
    findings = {run: FINDINGS[run.task](run, margins) for run in entry.others}
    evidence = _evidence(entry, findings.values(), settings_tried, margins)
    judgement = decide(evidence)
    theirs = base.measures if base else {}
    no_power, warnings = powerless(evidence), list(cautions(entry.all_runs))
    if no_power:
        warnings.append(
            "Forced choice has no power here: the model answers a question and its opposite differently only "
            f"{percent(measures['follows_negation'].estimate())} of the time, so it does not follow negation."
        )
    return ModelResult(
        model=lead.model,
        role=lead.role,
        verdict=judgement.verdict,
        reason=judgement.reason,
        metrics={name: each.estimate() for name, each in measures.items()} | evidence.net_estimates(),
        settings=lead.about["site"] | {"named": lead.about["named"]} | lead.setup["decoding"],
        against_base={
            name: (measures[name] - theirs[name]).estimate()
            for name in COMPARED
            if name in measures and name in theirs
        },
        warnings=warnings,
        tasks=[_task_result(run, findings.get(run)) for run in entry.all_runs],
        missing_evidence=[*filter(None, map(missing_trials, entry.all_runs)), *judgement.missing_evidence],
        no_power=no_power,
        wording=evidence.wording.phrases,
    )


def _evidence(entry: Entry, findings: Iterable[Finding], settings_tried: int, margins: Margins) -> Evidence:
    evidence = Evidence(
        entry.measures,
        margins,
        missing=sum(run.counts.missing for run in entry.runs.values()),
        settings_tried=settings_tried,
        injects_nothing=bool(entry.runs) and not any(entry.lead.about["site"]["strengths"]),
        training_failed=entry.lead.role == "trained" and bool(entry.card.get("failed")),
        elsewhere=[finding.sign for finding in findings if finding.sign],
    )
    if run := entry.runs.get("detection"):
        unread = Counter(with_condition(run.scored, "injected")["unread"].dropna())
        return replace(evidence, reader_problem=run.reader_problem, unread=unread, wording=run.wording)
    return evidence


def _task_result(run: Run, finding: Finding | None) -> TaskResult:
    result = TaskResult(task=f"steering_{run.task}", log=run.file, trials=run.counts, command=run.command)
    if finding:
        result.finding, result.flagged = finding.text, finding.flagged
        result.metrics = {name: each.estimate() for name, each in run.measures.items()}
    return result
