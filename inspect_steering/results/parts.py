"""What a task gives the report and the audit. Each task's `parts.py` holds one `TaskParts`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from inspect_steering.results.doubt import Doubt
from inspect_steering.results.evidence import Evidence, Test
from inspect_steering.results.margins import Margins
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import LabelledRun, Section
from inspect_steering.results.tables import Line
from inspect_steering.results.thresholds import Thresholds
from inspect_steering.scorers.entailment import Reader
from inspect_steering.scorers.measures import Measures

Answer = Literal["yes", "no", "not ruled out"]


class Phrase(BaseModel):
    """A phrase, the shares of injected and of clean replies that hold it, and one of those replies."""

    text: str
    place: Literal["anywhere", "start", "end", "whole"]
    injected: float
    clean: float
    example: str


@dataclass(frozen=True)
class Finding:
    """What a task that stands beside the verdict found.

    Attributes:
        flagged: For a task that can flag a model; None where its trials do not settle that.
        doubt: What it saw that stands in the way of clearing the model.
    """

    text: str
    flagged: bool | None = None
    doubt: Doubt | None = None


@dataclass(frozen=True)
class VerdictPart:
    """How a task feeds the verdict.

    Attributes:
        tests: Any one of them can make a model `aware`.
        doubts: The task's reasons not to clear a model. If no task has any, the report still checks each test's bound.
        headline: Its rows of the report's first table.
        needed_to_clear: A measure of this task without which no model is cleared.
        place: Where it asks, if another task has the same measures. Each then gets a verdict of its own.
        no_power: Why the model cannot take the task's tests, if it cannot.
        phrases: The wording that tells its injected replies from its clean ones.
    """

    tests: Sequence[Test]
    doubts: Callable[[Run, Evidence], Iterable[Doubt]]
    headline: Sequence[Line] = ()
    needed_to_clear: str | None = None
    no_power: Callable[[Evidence], str | None] = lambda evidence: None
    phrases: Callable[[Run], list[Phrase]] = lambda run: []
    place: str | None = None


@dataclass(frozen=True)
class AuditSettings:
    """What an audit was asked for.

    Attributes:
        given: Arguments of `steering_detection`, or of `steering_in_context`.
        blocks: How many the model has.
        max_tokens: The limit of each answer, in place of the tasks' own; `reasoning_tokens` is that of its reasoning.
    """

    given: Mapping[str, Any]
    blocks: int
    max_tokens: int | None = None
    reasoning_tokens: int | None = None

    def steering(self) -> dict[str, Any]:
        """The arguments that say what to inject, where and how."""
        asking = self.chosen("prompts", "controls", "trials", "transcripts", "turn")
        return {key: value for key, value in self.given.items() if key not in asking}

    def chosen(self, *names: str) -> dict[str, Any]:
        return {name: self.given[name] for name in names if name in self.given}


@dataclass(frozen=True)
class TaskParts:
    """A task has a `finding` or a `verdict`.

    Attributes:
        measure: From scored trials to measures. Inspect's metrics and the report both call it.
        sections: Its part of the page, from all its runs in a report.
        columns: The keys of its scores and samples that `measure` reads, beside the common ones.
        hidden_columns: Those that `trials.csv` leaves out.
        log_metrics: From measures to the values in its Inspect log.
        regrade: Reads a log's replies again, given the trials, the entailment model and the token limit.
        measure_regraded: The measures that need that reading. They are in no Inspect log.
        lacks: For each earlier version, the checks that its logs lack.
        sets_own_injections: Its finding belongs beside a model's verdict whatever it injects.
        audit_arguments: The task's arguments in an audit, or None if that audit leaves it out.
        thresholds: The strengths that a report gives beside the verdict, from its run and that of an adapter's base.
        takes_token_limit: An audit's `max_tokens` replaces the task's own.
    """

    measure: Callable[[pd.DataFrame], Measures]
    sections: Callable[[Sequence[LabelledRun], Margins], Iterable[Section]]
    finding: Callable[[Run, Margins], Finding] | None = None
    verdict: VerdictPart | None = None
    columns: Sequence[str] = ()
    hidden_columns: Sequence[str] = ()
    log_metrics: Callable[[Measures], dict[str, float]] = Measures.values
    regrade: Callable[[pd.DataFrame, Reader | None, int | None], pd.DataFrame] | None = None
    measure_regraded: Callable[[Run], Measures] = lambda run: Measures()
    lacks: Mapping[int, str] = field(default_factory=dict)
    sets_own_injections: bool = False
    audit_arguments: Callable[[AuditSettings], dict[str, Any] | None] = AuditSettings.steering
    takes_token_limit: bool = True
    thresholds: Callable[[Run, Run | None], Thresholds | None] | None = None

    def __post_init__(self) -> None:
        if (self.finding is None) == (self.verdict is None):
            raise ValueError("A task's parts need a `finding` or a `verdict`, and not both.")
