"""How an experiment is to be judged. It is kept beside the logs, so that its report can be made again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from inspect_steering.analysis.experiment.arms import ArmLog, Arms, require_same_samples
from inspect_steering.analysis.experiment.resampling import choose_units
from inspect_steering.analysis.experiment.task_scores import Measured, TaskScores
from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import FORMAT_VERSION, check_format
from inspect_steering.formats.records import Arm

JUDGING_FILE = "judging.json"


class Judging(BaseModel):
    """`score`, `lower` and `cluster` are as in `experiment`.

    Attributes:
        measured: The scores in the logs named in `logs`. A task's own metrics exist only in the process that ran it.
    """

    format_version: int = FORMAT_VERSION
    score: str | None = None
    lower: bool = False
    cluster: str | None = None
    logs: list[str] = []
    measured: list[Measured] = []

    @staticmethod
    def file_of(arms: Arms) -> Path:
        return arms.files[Arm()].with_name(JUDGING_FILE)

    @classmethod
    def of(cls, arms: Arms) -> "Judging":
        if not (file := cls.file_of(arms)).is_file():
            return cls()
        check_format(stored := read_json(file), file)
        return validated(cls, stored, file)

    def task_scores(self, arms: Arms, logs: Mapping[str, ArmLog]) -> TaskScores:
        require_same_samples(dict(logs))
        own = [arm.name for arm in arms.design.own_arms]
        return TaskScores(
            logs, own[1:], choose_units({name: logs[name] for name in own if name in logs}, self.cluster)
        )

    def with_scores(self, arms: Arms, scores: TaskScores) -> "Judging":
        logs = sorted(file.name for file in arms.files.values())
        return (
            self
            if logs == self.logs
            else self.model_copy(update={"logs": logs, "measured": scores.measured()})
        )

    def target(self) -> Measured | None:
        """The score that the steering is meant to move: the one named, or else the task's headline."""
        if self.score is None:
            return next((each for each in self.measured if each.is_headline), next(iter(self.measured), None))
        names = [each.name for each in self.measured]
        found = [name for name in names if name == self.score] or [
            name for name in names if self.score in _parts(name)
        ]
        if len(found) != 1:
            problem = "names several scores" if found else "is no score of this task"
            raise SteeringError(f"--score {self.score} {problem}. {one_of(self.score, found or names)}")
        return self.measured[names.index(found[0])]


def _parts(name: str) -> Sequence[str]:
    """A score may be named by its scorer, key, metric or word alone."""
    rest, _, word = name.partition(" = ")
    score, *more = rest.split("/")
    return [word, score, *score.split("."), *more]
