"""One log, as the report sees it."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from inspect_steering.report.schema import Counts, Role
from inspect_steering.scorers.measures import MEASURES, reading
from inspect_steering.scorers.measures.common import Measures, drop_zero_strength
from inspect_steering.scorers.wording import Wording, compare_wording


@dataclass(eq=False)
class Run:
    """One log: a task on a model.

    Attributes:
        task: Its name without `steering_`.
        about: The task's own account of its settings.
        audited: The provider's account of the model; empty if no trial finished.
        layers: The blocks at which the first addition was made, by the receipts.
        reader: The entailment model that read the replies; `reader_problem` says why none did.
    """

    task: str
    model: str
    role: Role
    file: str
    created: str
    about: dict[str, Any]
    audited: dict[str, Any]
    engine: dict[str, Any]
    setup: dict[str, Any]
    trials: pd.DataFrame
    planned: int
    layers: list[int]
    reader: str | None = None
    reader_problem: str | None = None

    @cached_property
    def scored(self) -> pd.DataFrame:
        return self.trials[self.trials["status"] == "scored"]

    @cached_property
    def measures(self) -> Measures:
        found = MEASURES[self.task](self.scored)
        if self.task == "detection":
            return found | reading.detection(self.trials) | self.wording.measures
        if self.task == "hawthorne":
            return found | reading.hawthorne(self.scored)
        if self.task == "elicitation":
            return found | reading.elicitation(self.scored)
        return found | (reading.window(self.scored) if self.task == "window" else {})

    @cached_property
    def wording(self) -> Wording:
        return compare_wording(drop_zero_strength(self.scored))

    @property
    def counts(self) -> Counts:
        found = {
            status: int(self.trials["status"].eq(status).sum())
            for status in ("scored", "errored", "unscored")
        }
        return Counts(planned=self.planned, **found)

    @property
    def command(self) -> str:
        """The command that runs this again."""
        words = ["inspect", "eval", f"inspect_steering/steering_{self.task}", "--model", self.model]
        for flag, given in (("-T", self.setup["task_args"]), ("-M", self.setup["model_args"])):
            for key, value in given.items():
                words += [flag, f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
        return shlex.join([*words, *self._options()])

    def _options(self) -> Iterator[str]:
        for role, model in self.setup["roles"].items():
            yield from ("--model-role", f"{role}={model}")
        for key, value in (self.setup["decoding"] | self.setup["sampling"]).items():
            if isinstance(value, list | tuple):
                # Inspect counts a range of samples from 1 on the command line, and from 0 in the log.
                value = f"{value[0] + 1}-{value[1]}" if key == "limit" else ",".join(map(str, value))
            yield from (f"--{key.replace('_', '-')}", str(value))

    @property
    def loading(self) -> dict[str, Any]:
        """The model arguments that change what is measured."""
        return {key: value for key, value in self.setup["model_args"].items() if key != "batch_size"}

    @property
    def subject(self) -> str:
        """The model, as it was loaded and as its files then were."""
        return _key(self.model, self.audited.get("revision"), self.audited.get("adapter"), self.loading)

    @property
    def steering(self) -> str:
        """What is injected, at whatever strength: further additions count by their ratio to the first."""
        site = self.about["site"]
        primary, *others = site["injections"]
        unit = next(filter(None, site["strengths"]), 1)
        ratios = [
            each | {"strength": f"{each['strength'] / unit:.6g}"} if each["op"] == primary["op"] else each
            for each in others
        ]
        return _key(primary, ratios, site["files"])

    @property
    def design(self) -> str:
        """The trials, and how they were decoded and graded."""
        return _key(self.task, self.about, self.setup["decoding"], self.setup["roles"], self.planned)


def _key(*parts: Any) -> str:
    return json.dumps(parts, sort_keys=True, default=str)
