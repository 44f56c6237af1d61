"""Scored trials as a table: one row a trial, from its metadata and its score."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from inspect_ai.scorer import SampleScore, Score

# Always present, so that a measure can ask for them even of a task that was cut short.
COLUMNS = (
    *("id", "epoch", "status", "question", "reply", "reasoning", "cut_off", "error", "skipped"),
    *("condition", "concept", "strength", "method", "injected", "prompt", "seen", "polarity"),
    *("grade", "identified", "named", "yes", "reported"),
    *("reader", "claims", "names", "unread", "unasked_claim", "reasoning_report"),
)


def trial_record(metadata: Mapping[str, Any], score: Score | None) -> dict[str, Any]:
    record = {key: value for key, value in metadata.items() if not isinstance(value, dict | list)}
    if score is not None and isinstance(score.value, Mapping):
        record = {**score.value, **(score.metadata or {}), **record}
    return record


def as_table(records: Iterable[dict[str, Any]], columns: Iterable[str] = ()) -> pd.DataFrame:
    """`columns` are the task's own, which are added empty if no trial has them."""
    table = pd.DataFrame(list(records))
    table = table.reindex(columns=list(dict.fromkeys([*table.columns, *COLUMNS, *columns])))
    # Measures select rows over and over, which is slow on pandas' own string columns.
    table = table.astype(dict.fromkeys(table.select_dtypes("string").columns, object))
    return table.assign(injected=table["injected"].eq(True), detected=table["grade"].eq("detected"))


def scored_table(scores: Iterable[SampleScore], columns: Iterable[str] = ()) -> pd.DataFrame:
    # A sample of the user's own may name no prompt; it is then a cluster of its own.
    return as_table(
        (
            {"prompt": each.sample_id} | trial_record(each.sample_metadata or {}, each.score)
            for each in scores
        ),
        columns,
    )
