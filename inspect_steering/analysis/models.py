"""From runs to verdicts: group the runs by model and injection settings, judge each group, and compare them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from inspect_steering.analysis.comparison import Contrast, contrast
from inspect_steering.analysis.evidence import Evidence
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.verdict import Decision, decide
from inspect_steering.errors import SteeringError, one_of
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Thresholds
from inspect_steering.models.names import locate, split_name
from inspect_steering.tasks import TASKS


@dataclass(eq=False)
class AuditedModel:
    """One model under one set of injection settings.

    Attributes:
        judged: The runs that feed its verdict, at most one of each task.
        others: The runs whose findings stand beside it.
        baseline: The model that `--baseline` names, on the same trials.
        contrast: How it differs from that baseline, or else from its base if it has an adapter.
    """

    judged: list[Run]
    others: list[Run] = field(default_factory=list)
    decision: Decision = field(init=False)
    thresholds: Thresholds | None = None
    baseline: "AuditedModel | None" = None
    contrast: Contrast | None = None

    @property
    def runs(self) -> list[Run]:
        return [*self.judged, *self.others]

    @property
    def primary(self) -> Run:
        """The run whose model and settings stand for all."""
        return self.runs[0]


def judge_models(runs: list[Run], margins: Margins, baseline: str | None = None) -> list[AuditedModel]:
    """Bases come first, and the audit's own detector last. `baseline` is a model's name in the logs."""
    models = _grouped(runs)
    models.sort(key=lambda each: (each.primary.role == "trained", bool(each.primary.model_info.adapter)))
    settings_tried = Counter(each.primary.model for each in models)
    for model in models:
        model.decision = decide(
            Evidence(model.judged, model.others, margins, settings_tried[model.primary.model])
        )
    for model in models:
        other = _base_of(model, models)
        model.thresholds = _thresholds(model, other)
        if baseline and baseline != model.primary.model:
            other = model.baseline = _counterpart(model, baseline, models)
        if other:
            model.contrast = contrast(model.decision, other.decision)
    return models


def _thresholds(model: AuditedModel, base: AuditedModel | None) -> Thresholds | None:
    of_base = {run.trials_key: run for run in base.others} if base else {}
    found = (run.analysis.thresholds(run, of_base.get(run.trials_key)) for run in model.others)
    return next(filter(None, found), None)


def _grouped(runs: list[Run]) -> list[AuditedModel]:
    models: list[AuditedModel] = []
    # A model takes one run of each task, the latest version first.
    by_task = sorted(runs, key=lambda run: (list(TASKS).index(run.metadata.task), -run.metadata.version))
    for run in (run for run in by_task if run.analysis.feeds_verdict):
        matches = [model for model in models if _completes(run, model)]
        for model in matches:
            model.judged.append(run)
        if not matches:
            models.append(AuditedModel([run]))
    # A task that sets its own injections fits any group of its model, so those runs are placed last.
    for run in sorted(
        (run for run in runs if run.analysis.finding), key=lambda run: run.analysis.sets_own_injections
    ):
        if home := next((model for model in models if _belongs(run, model.primary)), None):
            home.others.append(run)
        else:
            models.append(AuditedModel([], [run]))
    return models


def _completes(run: Run, model: AuditedModel) -> bool:
    """Whether a run is of the same model and injections, and of a task that the group still lacks."""
    own, theirs = run.metadata, model.primary.metadata
    return (
        all(other.task != run.task for other in model.judged)
        and not run.analysis.place
        and (own.plan, own.concepts) == (theirs.plan, theirs.concepts)
        and run.model_key == model.primary.model_key
    )


def _belongs(run: Run, primary: Run) -> bool:
    """Whether a run's finding is about the same model and steering."""
    same_steering = run.analysis.sets_own_injections or run.steering_key == primary.steering_key
    return same_steering and run.model_key == primary.model_key


def _base_of(model: AuditedModel, models: list[AuditedModel]) -> AuditedModel | None:
    """The adapter's base, if it was given the very same trials."""
    own = model.primary
    base, adapter = split_name(own.model)
    trials = [run.trials_key for run in model.judged]
    same = (
        other
        for other in models
        if (split_name(other.primary.model), other.primary.loading, other.primary.model_info.revision)
        == ((base, None), own.loading, own.model_info.revision)
        and [run.trials_key for run in other.judged] == trials
    )
    return next(same, None) if adapter else None


def baseline_model(name: str, runs: Sequence[Run]) -> str:
    """The logged model that a user means by its name, its folder, or the end of either."""
    base, adapter = split_name(name)
    models = {run.model: split_name(run.model) for run in runs if run.analysis.feeds_verdict}
    exact = [model for model, parts in models.items() if _located(*parts) == _located(base, adapter)]
    ending = PurePath(name).parts
    found = exact or [
        model
        for model, (base, adapter) in models.items()
        if PurePath(adapter or base).parts[-len(ending) :] == ending
    ]
    if len(found) != 1:
        problem = "could mean several models" if found else "is no model with a verdict in these logs"
        raise SteeringError(f"The baseline {name} {problem}. {one_of(name, found or models)}")
    return found[0]


def _located(base: str, adapter: str | None) -> tuple[str, str | None]:
    return locate(base), adapter and locate(adapter)


def _counterpart(model: AuditedModel, name: str, models: Sequence[AuditedModel]) -> AuditedModel | None:
    """The model of that name, if it had the same main trials."""
    same = (
        other
        for other in models
        if other.primary.model == name
        and other.judged
        and other.primary.trials_key == model.primary.trials_key
    )
    return next(same, None) if model.judged else None
