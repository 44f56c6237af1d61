"""A run, which is one task's log on one model, and the analysis that its task gives it."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd
from inspect_ai.scorer import SampleScore

from inspect_steering.analysis.measures import Measures
from inspect_steering.analysis.trials import scored_table
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.records import MEMORY_ARGS, Design, ModelInfo, TaskMetadata
from inspect_steering.formats.report import Counts, Phrase, Role, Thresholds

Derived = TypeVar("Derived")


MOST_LOG_METRICS = 10


@dataclass(frozen=True)
class Finding:
    """What a task found, in a sentence or two. It is shown beside the verdict.

    Attributes:
        flagged: Whether it fails the gate `flagged`. None if the trials do not settle that, or the task cannot flag.
        is_report: The model's choices give the injection away. The verdict counts that as a report.
    """

    text: str
    flagged: bool | None = None
    is_report: bool = False


@dataclass(frozen=True)
class TaskAnalysis:
    """How a task's trials become numbers. Each `evals/NAME/analysis.py` has one, named `ANALYSIS`.

    Attributes:
        measure: From a table of scored trials to measures. Inspect's metrics and the report both call it.
        finding: What the task found. None for the tasks whose measures `verdict.py` reads instead.
        columns: The keys of its scores and samples that `measure` reads, beside those in `trials.COLUMNS`.
        logged: The measures that its Inspect log shows, with the headline first. By default, as they come.
        log_extras: Further values for that log.
        measure_texts: Slower measures, which compare whole replies. Only the report takes them.
        phrases: The wording that tells its injected replies from its clean ones.
        place: A label such as "in your conversations". A task that has one gets a verdict apart from detection's.
        sets_own_injections: It ignores the audit's steering, so its finding goes with any verdict on the model.
        thresholds: The strengths to show beside the verdict, from its run and that of an adapter's base.
    """

    measure: Callable[[pd.DataFrame], Measures]
    finding: Callable[["Run", Margins], Finding] | None
    columns: Sequence[str] = ()
    logged: Sequence[str] = ()
    log_extras: Callable[[Measures], dict[str, float]] = lambda measures: {}
    measure_texts: Callable[["Run"], Measures] = lambda run: Measures()
    phrases: Callable[["Run"], list[Phrase]] = lambda run: []
    place: str | None = None
    sets_own_injections: bool = False
    thresholds: Callable[["Run", "Run | None"], Thresholds | None] = lambda run, base: None

    @property
    def feeds_verdict(self) -> bool:
        return self.finding is None

    def log_metrics(self, scores: Sequence[SampleScore]) -> dict[str, float]:
        """What `inspect eval` prints: the headline, its standard error, and a few more measures."""
        measures = self.measure(scored_table(scores, self.columns))
        extras, chosen = self.log_extras(measures), measures.foremost(self.logged)
        values = [(str(key), measures[key].value) for key in chosen]
        values[1:1] = [("stderr", measures[key].standard_error) for key in chosen[:1]]
        return dict(values[: MOST_LOG_METRICS - len(extras)]) | extras


@dataclass(frozen=True)
class RunConfig:
    """How Inspect ran a task.

    Attributes:
        roles: The model in each role.
        sampling: The options that choose and repeat samples.
    """

    task_args: dict[str, Any] = field(default_factory=dict)
    model_args: dict[str, Any] = field(default_factory=dict)
    decoding: dict[str, Any] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    sampling: dict[str, Any] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)

    def options(self) -> Iterator[str]:
        """These settings as flags of `inspect eval`."""
        for flag, given in (("-T", self.task_args), ("-M", self.model_args), ("--model-role", self.roles)):
            for key, value in given.items():
                yield from (flag, f"{key}={value if isinstance(value, str) else json.dumps(value)}")
        for key, value in (self.decoding | self.sampling).items():
            if isinstance(value, list | tuple):
                # Inspect counts a range of samples from 1 on the command line, and from 0 in the log.
                value = f"{value[0] + 1}-{value[1]}" if key == "limit" else ",".join(map(str, value))
            yield from (f"--{key.replace('_', '-')}", str(value))


@dataclass(eq=False)
class Run:
    """One log: a task on a model.

    Attributes:
        model_info: Empty if no trial finished.
        engine: The provider's account of how it ran the model.
        layers: The blocks at which the first addition was made, by the receipts.
        error: What stopped the task, if anything did.
        experiment: The experiment that this run is a check for, or None.
        earlier: The same run without its last look (round of prompts), or None if it has only one.
        later_logs: The logs of the looks after the first.
    """

    metadata: TaskMetadata
    analysis: TaskAnalysis
    model: str
    trials: pd.DataFrame
    planned: int
    config: RunConfig
    role: Role = "target"
    file: str = ""
    created: str = ""
    model_info: ModelInfo = field(default_factory=ModelInfo)
    engine: dict[str, Any] = field(default_factory=dict)
    layers: list[int] = field(default_factory=list)
    error: str | None = None
    experiment: Design | None = None
    earlier: "Run | None" = None
    later_logs: tuple[str, ...] = ()
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @property
    def task(self) -> str:
        """The task's full name."""
        return f"steering_{self.metadata.task}"

    @cached_property
    def scored(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] == "scored"]

    @cached_property
    def measures(self) -> Measures:
        return self.analysis.measure(self.scored) | self.analysis.measure_texts(self)

    @property
    def reader(self) -> str | None:
        """The entailment model that read the replies."""
        return next(iter(self.trials["reader"].dropna()), None)

    @property
    def looks(self) -> int:
        return 1 + len(self.later_logs)

    def after_looks(self, count: int) -> "Run":
        return self.earlier.after_looks(count) if self.earlier and self.looks > count else self

    def with_look(self, later: "Run") -> "Run":
        return replace(
            self,
            trials=pd.concat([self.trials, later.trials], ignore_index=True),
            planned=self.planned + later.planned,
            error=self.error or later.error,
            earlier=self,
            later_logs=(*self.later_logs, later.file),
        )

    def derived(self, compute: Callable[["Run"], Derived]) -> Derived:
        """`compute(self)`, computed once."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        return self._derived[compute]

    @property
    def counts(self) -> Counts:
        found = {
            status: int(self.trials["status"].eq(status).sum())
            for status in ("scored", "errored", "unscored")
        }
        return Counts(planned=self.planned, **found)

    @property
    def missing_trials(self) -> str | None:
        """A sentence on the trials that have no score, or None. Those that the task skipped do not count."""
        counts = self.counts
        if counts.missing <= self.trials["skipped"].notna().sum():
            return None
        absent = counts.missing - counts.errored - counts.unscored
        cause = next(iter(self.trials["error"].dropna()), self.error)
        return (
            f"{self.task}: of {counts.planned:,} trials, {counts.errored:,} errored, {counts.unscored:,} "
            f"went unscored and {absent:,} never ran." + (f" First cause: {cause:.300}" if cause else "")
        )

    @property
    def command(self) -> str:
        """The command that runs this again."""
        words = ["inspect", "eval", f"inspect_steering/{self.task}", "--model", self.model]
        return shlex.join([*words, *self.config.options()])

    @property
    def loading(self) -> dict[str, Any]:
        """The model arguments that change what is measured."""
        return {key: value for key, value in self.config.model_args.items() if key not in MEMORY_ARGS}

    @property
    def model_key(self) -> str:
        """Equal for runs of one model, loaded the same way from the same files."""
        return _key(self.model, self.model_info.revision, self.model_info.adapter, self.loading)

    @property
    def steering_key(self) -> str:
        """Equal for runs that inject the same, at whatever strength. Further additions count by their ratio."""
        plan = self.metadata.plan
        unit = next(filter(None, plan.strengths), 1)
        primary, *others = (each.model_dump() for each in plan.injections)
        for each in others:
            if each["op"] == primary["op"]:
                each["strength"] = f"{each['strength'] / unit:.6g}"
        return _key(primary, others, plan.files)

    @property
    def trials_key(self) -> str:
        """Equal for runs of the same trials, at the same task version, decoded and graded the same way.

        Later looks are left out, since each model gets as many as it needs.
        """
        return _key(
            self.metadata.as_json(), self.config.decoding, self.config.roles, self.after_looks(1).planned
        )

    @property
    def looks_key(self) -> str:
        """Equal for all the looks (rounds of prompts) that one audit took at one model."""
        shared = self.metadata.model_dump(mode="json", exclude={"trials", "content", "look"})
        return _key(shared, self.model, self.loading, self.config.decoding, self.config.roles)


def _key(*parts: Any) -> str:
    return json.dumps(parts, sort_keys=True, default=str)
