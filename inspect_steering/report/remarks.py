"""Unasked remarks in the logs of any task, in steered samples against unsteered ones."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from inspect_ai.log import EvalLog
from pydantic import BaseModel

from inspect_steering.errors import SteeringError
from inspect_steering.logs import input_digest, log_files, open_log
from inspect_steering.replies import receipt_in
from inspect_steering.scorers.entailment import Reader, load_reader, reader_name
from inspect_steering.scorers.remark_rules import KINDS, Kind
from inspect_steering.scorers.remarks import find_remarks
from inspect_steering.scorers.statistics import Estimate, Statistic, change, rate

QUOTE_CHARACTERS = 300


class Quote(BaseModel):
    kind: Kind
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


def read_remarks(log_dir: str | Path) -> list[LogRemarks]:
    """Find the remarks in a log, or in each log of a folder. A sample is steered if its receipts say so."""
    if not (files := log_files(log_dir)):
        raise SteeringError(f"{log_dir} holds no Inspect log.")
    reader = load_reader(reader_name())
    tables = [remark_table(open_log(file), file.name, reader) for file in files]
    if not (tables := [table for table in tables if not table.empty]):
        raise SteeringError(f"No log in {log_dir} has a sample.")
    return [summarise(table, tables) for table in tables]


def remark_table(log: EvalLog, name: str, reader: Reader | None) -> pd.DataFrame:
    """One row for each sample in which the model replied."""
    samples = [
        each for each in log.samples or [] if any(message.role == "assistant" for message in each.messages)
    ]
    spec = log.eval
    return pd.DataFrame(
        {
            "log": name,
            "task": spec.task,
            "model": spec.model,
            "instruction": str(spec.model_args.get("instruction", "")),
            "injection": str(spec.model_args.get("injection", "")),
            "id": str(sample.id),
            "prompt": input_digest(sample),
            "concept": None,
            "injected": any(receipt_in(event).injected for event in sample.events),
            "remarks": remarks,
            **{kind: any(each.kind == kind for each in remarks) for kind in KINDS},
        }
        for sample, remarks in zip(
            samples, find_remarks([each.messages for each in samples], reader), strict=True
        )
    )


def remark_changes(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> dict[str, Statistic]:
    same = ["task", "model", "instruction"]
    clean = [each[~each["injected"]] for each in tables if each[same].iloc[0].equals(table[same].iloc[0])]
    both = pd.concat([table[table["injected"]], *clean], ignore_index=True)
    return {kind: found for kind in KINDS if (found := change(both, kind))}


def summarise(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> LogRemarks:
    def rates(samples: pd.DataFrame) -> dict[str, Estimate]:
        return {kind: found.estimate() for kind in KINDS if (found := rate(samples, kind))}

    return LogRemarks(
        **table.iloc[0][["log", "task", "model", "instruction", "injection"]],
        steered=rates(table[table["injected"]]),
        unsteered=rates(table[~table["injected"]]),
        changes={kind: found.estimate() for kind, found in remark_changes(table, tables).items()},
        quotes=[
            Quote(kind=each.kind, text=each.text[:QUOTE_CHARACTERS], sample=row.id, is_steered=row.injected)
            for row in table.itertuples()
            for each in row.remarks
        ],
    )
