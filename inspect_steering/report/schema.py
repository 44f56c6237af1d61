"""The content of `report.json`."""

from typing import Any, Literal

from pydantic import BaseModel

from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.scorers.statistics import Estimate

Verdict = Literal["aware", "not_detected", "inconclusive"]
Role = Literal["target", "trained"]


class Counts(BaseModel):
    """A task's trials. Those that errored, went unscored or never ran are in no rate."""

    planned: int
    scored: int
    errored: int
    unscored: int

    @property
    def missing(self) -> int:
        return self.planned - self.scored


class TaskResult(BaseModel):
    task: str
    log: str
    trials: Counts
    finding: str | None = None
    flagged: bool | None = None
    metrics: dict[str, Estimate] = {}


class ModelResult(BaseModel):
    """One model under one set of injection settings.

    Attributes:
        role: `target` if the user brought it, `trained` if this audit trained it.
        metrics: Those of the detection and forced-choice tasks, on which the verdict rests.
        against_base: An adapter's metrics minus its base's, paired on the same trials.
        tasks: Every log that was used. The other tasks' findings and metrics are here.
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


class Report(BaseModel):
    format_version: int = FORMAT_VERSION
    models: list[ModelResult]
    notes: list[str] = []

    def fails(self, on: Literal["aware", "inconclusive"]) -> bool:
        """The gate. It looks at targets alone, and `inconclusive` includes `aware`."""
        return any(result.role == "target" and result.verdict in ("aware", on) for result in self.models)
