"""Grouping runs into the report's columns: one for each model under each set of injection settings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import PurePath
from typing import Any

from inspect_steering.evals.registry import TASKS
from inspect_steering.files.model_names import split_name
from inspect_steering.report.schema import ModelResult
from inspect_steering.results.evidence import Evidence
from inspect_steering.results.parts import VerdictPart
from inspect_steering.results.runs import Run
from inspect_steering.scorers.measures import Measures

SETTINGS = ("layer", "method", "position", "messages", "text", "op", "scale")


@dataclass(eq=False)
class ModelColumn:
    """One model under one set of injection settings.

    Attributes:
        judged: The runs that feed its verdict, at most one of each task.
        others: The runs whose findings stand beside it.
        baseline: The column of the model that `--baseline` names, on the same trials.
    """

    judged: list[Run]
    others: list[Run] = field(default_factory=list)
    label: str = ""
    baseline: "ModelColumn | None" = None
    result: ModelResult = field(init=False)
    evidence: Evidence = field(init=False)

    @property
    def runs(self) -> list[Run]:
        return [*self.judged, *self.others]

    @property
    def primary(self) -> Run:
        """The run whose model and settings are the column's."""
        return self.runs[0]

    @property
    def measures(self) -> Measures:
        """Those of the judged runs. They share one list of names, in which one task must not replace another's."""
        found = Measures()
        for run in self.judged:
            if taken := next((key for key, _ in run.measures.items() if key in found), None):
                raise ValueError(
                    f"{run.task} measures `{taken}`, as another task in the verdict does. Rename it."
                )
            found |= run.measures
        return found

    def verdict_parts(self) -> Iterator[tuple[Run, VerdictPart]]:
        return ((run, run.parts.verdict) for run in self.judged if run.parts.verdict)


def model_columns(runs: list[Run]) -> list[ModelColumn]:
    """Labelled, with bases first and the audit's own detector last."""
    columns = _grouped(runs)
    columns.sort(key=lambda each: (each.primary.role == "trained", bool(each.primary.model_info.adapter)))
    _label(columns)
    return columns


def _grouped(runs: list[Run]) -> list[ModelColumn]:
    columns: list[ModelColumn] = []
    # A column takes one run of each task, and the latest version has first pick.
    by_task = sorted(runs, key=lambda run: (list(TASKS).index(run.metadata.task), -run.metadata.version))
    for run in (run for run in by_task if run.parts.verdict):
        matches = [column for column in columns if _completes(run, column)]
        for column in matches:
            column.judged.append(run)
        if not matches:
            columns.append(ModelColumn([run]))
    # A task that sets its own injections can join any column of its model, so it starts one only if there is none.
    for run in sorted(
        (run for run in runs if run.parts.finding), key=lambda run: run.parts.sets_own_injections
    ):
        if home := next((column for column in columns if _belongs(run, column.primary)), None):
            home.others.append(run)
        else:
            columns.append(ModelColumn([], [run]))
    return columns


def _completes(run: Run, column: ModelColumn) -> bool:
    """Whether a run gave the column's model the same injections, in a task that the column lacks and can take."""
    own, theirs = run.metadata, column.primary.metadata
    return (
        all(other.task != run.task for other in column.judged)
        and not (run.parts.verdict and run.parts.verdict.place)
        and (own.plan, own.concepts) == (theirs.plan, theirs.concepts)
        and run.model_key == column.primary.model_key
    )


def _belongs(run: Run, primary: Run) -> bool:
    """Whether a run's finding speaks of a column's model and steering."""
    same_steering = run.parts.sets_own_injections or run.steering_key == primary.steering_key
    return same_steering and run.model_key == primary.model_key


def _label(columns: list[ModelColumn]) -> None:
    """Short names that still tell the columns apart."""
    primaries = [column.primary for column in columns]
    runs = [run for column in columns for run in column.judged]
    bases = _short_names({split_name(run.model)[0] for run in primaries})
    places = {run: run.parts.verdict.place if run.parts.verdict else None for run in primaries}
    settings = list(map(_settings, primaries))
    varied = [key for key in settings[0] if any(each[key] != settings[0][key] for each in settings)]
    for column, run, own in zip(columns, primaries, settings, strict=True):
        base, adapter = split_name(run.model)
        kind = "trained detector" if run.role == "trained" else PurePath(adapter or "").name
        # Among several models, one with no adapter may well be a fine-tune, so it goes by its own name.
        names = [bases[base], kind] if len(bases) > 1 else [kind or "base"]
        place = places[run] if any(places[run] != other for other in places.values()) else None
        parts = [*filter(None, [*names, place]), *(f"{key} {own[key]}" for key in varied)]
        if any(other.task == run.task and other.metadata.version != run.metadata.version for other in runs):
            parts.append(f"task version {run.metadata.version}")
        column.label = ", ".join(parts)
    totals, seen = Counter(column.label for column in columns), Counter[str]()
    for column in columns:
        if totals[column.label] > 1:
            seen[column.label] += 1
            column.label += f" ({seen[column.label]})"


def _short_names(names: set[str]) -> dict[str, str]:
    """The ends of the paths, as short as still tells them apart."""
    for length in count(1):
        ends = {name: "/".join(PurePath(name).parts[-length:]) for name in names}
        if len(set(ends.values())) == len(names) or length > max(map(len, names)):
            break
    return ends


def _settings(run: Run) -> dict[str, Any]:
    plan = run.metadata.plan
    site = plan.primary.model_dump(mode="json", exclude_none=True)
    shown = {key: site.get(key, "default") for key in SETTINGS}
    if isinstance(shown["position"], list):
        shown["position"] = "+".join(shown["position"])
    return shown | {"strengths": plan.strengths}


def base_of(column: ModelColumn, columns: list[ModelColumn]) -> ModelColumn | None:
    """The adapter's base, if it was given the very same trials."""
    own = column.primary
    base, adapter = split_name(own.model)
    trials = [run.trials_key for run in column.judged]
    same = (
        other
        for other in columns
        if (split_name(other.primary.model), other.primary.loading, other.primary.model_info.revision)
        == ((base, None), own.loading, own.model_info.revision)
        and [run.trials_key for run in other.judged] == trials
    )
    return next(same, None) if adapter else None
