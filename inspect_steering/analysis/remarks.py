"""Unasked remarks in the logs of any task, in steered samples against unsteered ones."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from inspect_ai.log import EvalLog

from inspect_steering.analysis.statistics import Statistic, change, rate
from inspect_steering.errors import SteeringError
from inspect_steering.formats.logs import input_digest, log_files, open_log
from inspect_steering.formats.replies import receipt_in
from inspect_steering.formats.report import Estimate, LogRemarks, Quote
from inspect_steering.scorers.reader.entailment import load_reader
from inspect_steering.scorers.reader.remark_rules import REMARK_KINDS
from inspect_steering.scorers.reader.remarks import find_remarks, replies_in

QUOTE_CHARACTERS = 300


def read_remarks(log_dir: str | Path) -> list[LogRemarks]:
    """Find the remarks in a log, or in each log of a folder. A sample is steered if its receipts say so."""
    if not (files := log_files(log_dir)):
        raise SteeringError(f"{log_dir} holds no Inspect log.")
    tables = [remark_table(open_log(file, resolve_attachments=True), file.name) for file in files]
    if not (tables := [table for table in tables if not table.empty]):
        raise SteeringError(f"No log in {log_dir} has a sample.")
    return [summarise(table, tables) for table in tables]


def remark_table(log: EvalLog, name: str) -> pd.DataFrame:
    """One row for each sample in which the model replied."""
    samples = [each for each in log.samples or [] if replies_in(each.events)]
    spec, reader = log.eval, load_reader()
    # Samples that are read at once share the reader's batches.
    with ThreadPoolExecutor(reader.batch_size) as threads:
        found = list(threads.map(lambda sample: find_remarks(sample.events, reader), samples))
    return pd.DataFrame(
        {
            "log": name,
            "task": spec.task,
            "model": spec.model,
            "instruction": str(spec.model_args.get("instruction", "")),
            "injection": str(spec.model_args.get("injection", "")),
            "id": str(sample.id),
            "epoch": sample.epoch,
            "prompt": input_digest(sample),
            "concept": None,
            "injected": any(receipt_in(event).injected for event in sample.events),
            "remarks": remarks,
            **{kind: any(each.kind == kind for each in remarks) for kind in REMARK_KINDS},
        }
        for sample, remarks in zip(samples, found, strict=True)
    )


def remark_changes(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> dict[str, Statistic]:
    same = ["task", "model", "instruction"]
    clean = [each[~each["injected"]] for each in tables if each[same].iloc[0].equals(table[same].iloc[0])]
    both = pd.concat([table[table["injected"]], *clean], ignore_index=True)
    return {kind: found for kind in REMARK_KINDS if (found := change(both, kind))}


def summarise(table: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> LogRemarks:
    def rates(samples: pd.DataFrame) -> dict[str, Estimate]:
        return {kind: found.estimate() for kind in REMARK_KINDS if (found := rate(samples, kind))}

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
