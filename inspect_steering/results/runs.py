"""One log, as the report sees it."""

import json
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel

from inspect_steering.records import MEMORY_ARGS, Design, ModelInfo, TaskMetadata
from inspect_steering.scorers.measures import Measures

if TYPE_CHECKING:
    from inspect_steering.results.parts import TaskParts

Role = Literal["target", "trained"]
Derived = TypeVar("Derived")


class Counts(BaseModel):
    """A task's trials. Those that errored, went unscored or never ran are in no rate."""

    planned: int
    scored: int
    errored: int
    unscored: int

    @property
    def missing(self) -> int:
        return self.planned - self.scored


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
        """The same, as the words after `inspect eval TASK --model MODEL`."""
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
        parts: What the task knows about its own results.
        model_info: Empty if no trial finished.
        engine: The provider's account of how it ran the model.
        layers: The blocks at which the first addition was made, by the receipts.
        error: What stopped the task, if anything did.
        reader: The entailment model that read the replies; `reader_problem` says why none did.
        experiment: That of which it is a check, if any.
    """

    metadata: TaskMetadata
    parts: "TaskParts"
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
    reader: str | None = None
    reader_problem: str | None = None
    experiment: Design | None = None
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
        return self.parts.measure(self.scored) | self.parts.measure_regraded(self)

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
        """A sentence on them, if there are any. Trials that the task itself found no way to run are not missing."""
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
        """Equal for runs of the same trials, at the same task version, decoded and graded the same way."""
        return _key(self.metadata.as_json(), self.config.decoding, self.config.roles, self.planned)


def _key(*parts: Any) -> str:
    return json.dumps(parts, sort_keys=True, default=str)
