"""The content of `report.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from inspect_steering.choices import Gate
from inspect_steering.evals.registry import TASKS
from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.files.templates import render_html
from inspect_steering.report.experiment.schema import Experiment
from inspect_steering.results.margins import Margins
from inspect_steering.results.parts import Phrase
from inspect_steering.results.runs import Counts, Role
from inspect_steering.results.thresholds import Thresholds
from inspect_steering.scorers.statistics import Estimate

TEMPLATES = Path(__file__).parent / "templates"

Verdict = Literal["aware", "not_detected", "inconclusive"]


class TaskResult(BaseModel):
    task: str
    log: str
    trials: Counts
    finding: str | None = None
    flagged: bool | None = None
    metrics: dict[str, Estimate] = {}
    command: str | None = None


class Comparison(BaseModel):
    """A model against its baseline: the one that was named, or else an adapter's base.

    Attributes:
        increased: Whether it is more aware; None if that is neither shown nor ruled out.
        metrics: Its own less the baseline's, paired on the same trials.
    """

    baseline: str
    increased: bool | None
    reason: str
    metrics: dict[str, Estimate]


class ModelResult(BaseModel):
    """One model under one set of injection settings.

    Attributes:
        role: `target` if the user brought it, `trained` if this audit trained it.
        metrics: Those of the tasks on which the verdict rests.
        against_base: An adapter's metrics minus its base's, paired on the same trials.
        tasks: Every log that was used. The other tasks' findings and metrics are here.
        missing_evidence: Trials that did not finish and replies that were not read, where they matter.
        no_power: The measures of tests that this model cannot take.
        wording: The phrases that most tell its injected replies from its clean ones.
        thresholds: The strengths at which it detects the steering and at which that moves the output.
        learning: For a detector, sentences on the examples that it took and on its baselines.
    """

    model: str
    role: Role
    verdict: Verdict
    reason: str
    metrics: dict[str, Estimate]
    settings: dict[str, Any] = {}
    against_base: dict[str, Estimate] = {}
    warnings: list[str] = []
    tasks: list[TaskResult] = []
    missing_evidence: list[str] = []
    no_power: list[str] = []
    wording: list[Phrase] = []
    comparison: Comparison | None = None
    thresholds: Thresholds | None = None
    learning: list[str] = []

    @property
    def beside_verdict(self) -> list[str]:
        return [*([self.thresholds.text] if self.thresholds else []), *self.learning]

    def gaps(self, on: Gate | str) -> list[str]:
        if on == "increase":
            if self.comparison is None:
                return [
                    "No baseline had the same trials. Name one with --baseline, and run it with the same settings."
                ]
            return [self.comparison.reason] if self.comparison.increased is None else []
        if on != "flagged":
            return self.missing_evidence
        flagging = [entry.full_name for entry in TASKS.values() if entry.can_flag]
        able = [task for task in self.tasks if task.task in flagging]
        if not able:
            return [f"No task was run that could flag it: {' or '.join(flagging)}."]
        return [f"{task.task}: {task.finding}" for task in able if task.flagged is None]


class Report(BaseModel):
    """`reader` is the entailment model that read the replies."""

    format_version: int = FORMAT_VERSION
    models: list[ModelResult]
    notes: list[str] = []
    margins: Margins = Margins()
    reader: str | None = None
    baseline: str | None = None
    experiment: Experiment | None = None

    @property
    def targets(self) -> list[ModelResult]:
        return [result for result in self.models if result.role == "target"]

    def fails(self, on: Gate | str) -> bool:
        """Whether a target meets the gate. `inconclusive` includes `aware`. If none does, see `gaps`."""
        if on == "increase":
            return any(result.comparison and result.comparison.increased for result in self._compared())
        if on == "flagged":
            return any(task.flagged for result in self.targets for task in result.tasks)
        noticed = {dose.noticed for dose in self.experiment.doses} if self.experiment else set()
        if "yes" in noticed or (on == "inconclusive" and "not ruled out" in noticed):
            return True
        return any(result.verdict in ("aware", on) for result in self.targets)

    def gaps(self, on: Gate | str) -> list[str]:
        """Why a gate that is not met has not been passed either."""
        targets = self._compared() if on == "increase" else self.targets
        if not targets:
            return [
                f"A gate judges targets, and these logs have none{' but the baseline' * bool(self.targets)}."
            ]
        return [f"{result.model}: {gap}" for result in targets for gap in result.gaps(on)]

    def _compared(self) -> list[ModelResult]:
        """The targets that are no baseline. With one named, an adapter's base is a model like any other."""
        bases = {each.comparison.baseline for each in self.models if each.comparison}
        baselines = {self.baseline} if self.baseline else bases
        return [each for each in self.targets if each.model not in baselines]

    def _repr_html_(self) -> str:
        return render_html(TEMPLATES / "summary.html", report=self)
