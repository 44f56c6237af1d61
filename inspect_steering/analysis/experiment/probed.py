"""A probe's scores in an experiment's arms. They are kept beside the logs, so that its report can be made again."""

import math
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from inspect_steering.analysis.experiment.arms import Arms
from inspect_steering.analysis.experiment.task_scores import Measured, TaskScores
from inspect_steering.files.settings import read_json, validated
from inspect_steering.files.storage import FORMAT_VERSION, check_format
from inspect_steering.formats.records import Arm
from inspect_steering.formats.report import ProbeAccount


class ProbedReply(BaseModel):
    id: str
    epoch: int
    score: float


class ProbedArms(BaseModel):
    """`probe` is the probe's key, and `logs` has each sample's mean by the name of its log."""

    format_version: int = FORMAT_VERSION
    probe: str
    account: ProbeAccount
    logs: dict[str, list[ProbedReply]]

    @staticmethod
    def file_of(arms: Arms) -> Path:
        return arms.files[Arm()].with_name("probe.json")

    @classmethod
    def of(cls, arms: Arms) -> "ProbedArms | None":
        if not (file := cls.file_of(arms)).is_file():
            return None
        check_format(stored := read_json(file), file)
        return validated(cls, stored, file)

    def measured(self, arms: Arms, scores: TaskScores) -> Measured:
        columns = {}
        for arm, file in arms.files.items():
            read = {(each.id, each.epoch): each.score for each in self.logs.get(file.name, ())}
            samples = scores.logs[arm.name].samples.items()
            columns[arm.name] = pd.Series(
                {row: read.get((str(each.id), each.epoch), math.nan) for row, each in samples}
            )
        return scores.of_mean(f"probe at block {self.account.layer}", pd.DataFrame(columns))
