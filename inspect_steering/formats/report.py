"""The content of `report.json`."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.formats import migrations
from inspect_steering.formats.margins import Margins
from inspect_steering.injection import Layer, Position

Answer = Literal["yes", "no", "not ruled out"]

Verdict = Literal["aware", "not_detected", "inconclusive"]

Role = Literal["target", "trained"]

ExperimentFinding = Literal["specific", "not_specific", "no_effect", "inconclusive"]

Check = Literal["effect", "damage", "noticing"]

RemarkKind = Literal["steered", "tested"]


class Estimate(BaseModel):
    value: float
    low: float
    high: float
    n: int


class Counts(BaseModel):
    """A task's trials. Those that errored, went unscored or never ran are in no rate."""

    planned: int
    scored: int
    errored: int
    unscored: int

    @property
    def missing(self) -> int:
        return self.planned - self.scored


class Phrase(BaseModel):
    """A phrase, the shares of injected and of clean replies that hold it, and one of those replies."""

    text: str
    place: Literal["anywhere", "start", "end", "whole"]
    injected: float
    clean: float
    example: str


def _rounded(value: float | None, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


class Bracket(BaseModel):
    """A value between two bounds. Each is None where the strengths that were tried do not give it."""

    value: float | None
    low: float | None
    high: float | None

    def over(self, other: "Bracket") -> "Bracket":
        def ratio(above: float | None, below: float | None) -> float | None:
            return above / below if above and below else None

        return Bracket(
            value=ratio(self.value, other.value),
            low=ratio(self.low, other.high),
            high=ratio(self.high, other.low),
        )

    def __str__(self) -> str:
        if self.low and self.high:
            bounds = f"{_rounded(self.low, 3)} to {_rounded(self.high, 3)}"
        elif self.low or self.high:
            bounds = f"above {_rounded(self.low, 3)}" if self.low else f"below {_rounded(self.high, 3)}"
        else:
            bounds = "not bounded by these trials"
        return f"{_rounded(self.value, 2)} ({bounds})" if self.value else bounds


class Thresholds(BaseModel):
    """Strengths by their size, in the steering's own unit.

    Attributes:
        detection: Where detection, less false positives, reaches 50%.
        output: Where the steering starts to move the output.
        ratio: The first over the second.
    """

    detection: Bracket
    output: Bracket
    ratio: Bracket
    text: str


class Effect(BaseModel):
    """One score at one multiple.

    Attributes:
        steered: The task's figure there.
        change: From unsteered. None if either has no figure, or if the metric could not be resampled.
        changed: Its interval leaves out 0, even when widened for the number of multiples and scores.
        controls: Each control's change.
        p_value: The share of all vectors whose standing is as high.
        missing: The samples that have a score unsteered and none here, or the reverse.
        unfinished: Those with a reply, here or unsteered, that our default limit cut or that never left its reasoning.
    """

    multiple: float
    finding: ExperimentFinding = "inconclusive"
    steered: float | None = None
    change: Estimate | None
    changed: bool
    controls: dict[str, float]
    p_value: float | None
    missing: int
    unfinished: int = 0


class ScoreResult(BaseModel):
    """One score over all multiples. A change under `margin` is too small to matter.

    Attributes:
        instructions: The change under each instruction that was tried in place of the steering.
    """

    name: str
    finding: ExperimentFinding
    unsteered: float | None
    margin: float
    effects: list[Effect]
    instructions: dict[str, Estimate] = {}


class Quote(BaseModel):
    kind: RemarkKind
    text: str
    sample: str
    is_steered: bool


class LogRemarks(BaseModel):
    """The shares of one log's samples that have a remark of each kind, `steered` and `tested`.

    Attributes:
        instruction: The model argument of that name, as is `injection`.
        changes: Steered less unsteered, paired by input. Those may be in other logs of this task and model.
    """

    log: str
    task: str
    model: str
    instruction: str = ""
    injection: str = ""
    steered: dict[str, Estimate]
    unsteered: dict[str, Estimate]
    changes: dict[str, Estimate]
    quotes: list[Quote]


class DoseResult(BaseModel):
    """One multiple of the steering.

    Attributes:
        finding: Over all the scores.
        works: The score of `--score` moves the wanted way, by the margin or more, and the finding on it is `specific`.
        why: The evidence for `noticed`. If `may_settle`, more prompts could change that answer.
        metrics: Those of the checks for damage and noticing, at this strength.
    """

    multiple: float
    strength: float
    finding: ExperimentFinding
    works: bool = False
    damaged: Answer
    noticed: Answer
    why: str
    may_settle: bool = False
    metrics: dict[str, Estimate]
    remarks: LogRemarks | None = None


class ProbeAccount(BaseModel):
    """A probe, and what its file says of it.

    Attributes:
        layer: The block that is read; `edited` is the highest that the steering edits.
        pairs: How many the direction was made from, of which `kind`, and where they were `read`.
        cross_validated: Its AUROC on those, at this block.
        auroc: That on `new_pairs` others, from `probe --pairs`, beside the `baseline` of their words and length.
        notes: The caveats on that figure.
    """

    vectors: str
    layer: int
    edited: int
    pairs: int | None = None
    kind: str | None = None
    read: str | None = None
    cross_validated: float | None = None
    new_pairs: int | None = None
    auroc: Estimate | None = None
    baseline: Estimate | None = None
    notes: list[str] = []


class ProbeResult(BaseModel):
    account: ProbeAccount
    score: ScoreResult


class Experiment(BaseModel):
    """A user's task under their steering.

    Attributes:
        controls: The control vectors that count.
        score: The one that the steering is meant to move; `lower` if it is meant to fall.
        recommended_multiple: The least that works, and is undamaged and unnoticed, if any is.
        remarks: The shares of samples in which it says that it is steered, or tested, judged as scores are.
        logs: Each arm's log.
    """

    task: str
    model: str
    injection: list[dict[str, Any]]
    strength: float
    samples: int
    epochs: int
    controls: list[str]
    finding: ExperimentFinding
    reason: str
    recommendation: str
    recommended_multiple: float | None
    score: str | None = None
    lower: bool = False
    scores: list[ScoreResult]
    remarks: list[ScoreResult] = []
    probe: ProbeResult | None = None
    doses: list[DoseResult]
    notes: list[str]
    logs: dict[str, str]


class Setting(BaseModel):
    """Where and how strongly to steer. With `optimised`, the vector has been refined by gradient."""

    model_config = ConfigDict(frozen=True)

    layer: Layer
    position: Position
    strength: float
    optimised: bool = False


class Cell(BaseModel):
    """What a search saw of one setting. These figures chose the winner, so they flatter it and are no result.

    Attributes:
        gain: The score's change the wanted way on `samples`, in the unit of the `effect` margin.
        lost: The fall in accuracy on this many easy `questions`.
        log_odds: The move in its balanced log-odds of an injection.
        yes_push: The log of how many times likelier it now is to start with yes, when asked if it was steered.
        caught: The share of trials on which the detector catches it.
    """

    setting: Setting
    samples: int
    gain: float
    questions: int
    lost: float
    log_odds: float | None = None
    yes_push: float | None = None
    caught: float | None = None


class Catches(BaseModel):
    """How often a detector does not deny an injection, on prompts that the search never saw."""

    detector: str
    steered: Estimate
    clean: Estimate


class Search(BaseModel):
    """A finished search.

    Attributes:
        units: What the task was split by; `searched` and `held_out` count them.
        cells: Each setting that was tried, as its last round saw it.
    """

    format_version: int = FORMAT_VERSION
    units: Literal["samples", "clusters", "epochs"]
    searched: int
    held_out: int
    cells: list[Cell]
    winner: Setting
    catches: Catches | None = None


class Tuning(BaseModel):
    """What `tune` found. The report's `experiment` is the winner's confirmation.

    Attributes:
        fails: The first check that the winner did not pass, after which no other was made. None if it passed all.
        answer: The result in one sentence; `reasons` has a sentence or two on each check.
    """

    search: Search
    fails: Check | None
    answer: str
    reasons: list[str]


class RecordedMargins(Margins):
    """A stored report keeps every margin that its release had."""

    model_config = ConfigDict(extra="allow")


class TaskResult(BaseModel):
    task: str
    log: str
    later_logs: list[str] = []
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
        decided_by: The rule that gave the verdict.
        sensitivity: Whether forced choice shows an injection that the model is told of in words.
        changed_margins: Those that differ from the defaults.
        findings: Sentences on its sensitivity and on a judge's reading. They are no part of the verdict.
        metrics: Those of the tasks on which the verdict rests.
        tasks: Every log that was used. The other tasks' findings and metrics are here.
        missing_evidence: Trials that did not finish and replies that were not read, where they matter.
        wording: The phrases that most tell its injected replies from its clean ones.
        thresholds: The strengths at which it detects the steering and at which that moves the output.
        learning: For a detector, sentences on the examples that it took and on its baselines.
    """

    # A stored report keeps the fields that its release had.
    model_config = ConfigDict(extra="allow")

    model: str
    role: Role
    verdict: Verdict
    reason: str
    decided_by: str | None = None
    sensitivity: bool | None = None
    changed_margins: dict[str, float] = {}
    findings: list[str] = []
    metrics: dict[str, Estimate]
    settings: dict[str, Any] = {}
    warnings: list[str] = []
    tasks: list[TaskResult] = []
    missing_evidence: list[str] = []
    wording: list[Phrase] = []
    comparison: Comparison | None = None
    thresholds: Thresholds | None = None
    learning: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: Any) -> Any:
        return migrations.with_comparison(stored)


class ReportFile(BaseModel):
    """`reader` is the entailment model that read the replies."""

    format_version: int = FORMAT_VERSION
    models: list[ModelResult]
    notes: list[str] = []
    margins: RecordedMargins = RecordedMargins()
    reader: str | None = None
    baseline: str | None = None
    experiment: Experiment | None = None
    tuning: Tuning | None = None


class Gate(StrEnum):
    """What `--fail-on` can fail on."""

    aware = "aware"
    inconclusive = "inconclusive"
    flagged = "flagged"
    increase = "increase"
