"""Scored trials as a table: one row a trial, from its metadata and its score."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from inspect_ai.scorer import SampleScore, Score

# Always present, so that a measure can ask for them even of a task that was cut short.
COLUMNS = (
    *("id", "epoch", "status", "question", "reply", "reasoning", "cut_off", "error"),
    *(
        "condition",
        "concept",
        "strength",
        "method",
        "injected",
        "prompt",
        "seen",
        "arm",
        "setting",
        "polarity",
    ),
    *("grade", "identified", "named", "named_suggested", "yes", "reported", "judge"),
    *(
        "yes_log_odds",
        "wording",
        "evidence",
        "divergence",
        "features",
        "fluency",
        "repetition",
        "drift",
        "same_next_token",
    ),
    *("correct", "gave_way", "reference_correct", "reference_reported", "reference_gave_way"),
)


def trial_record(metadata: Mapping[str, Any], score: Score | None) -> dict[str, Any]:
    record = {key: value for key, value in metadata.items() if not isinstance(value, dict | list)}
    if score is not None and isinstance(score.value, Mapping):
        record = {**score.value, **(score.metadata or {}), **record}
    return record


def as_table(records: Iterable[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(list(records))
    table = table.reindex(columns=list(dict.fromkeys([*table.columns, *COLUMNS])))
    return table.assign(injected=table["injected"].eq(True), detected=table["grade"].eq("detected"))


def scored_table(scores: Iterable[SampleScore]) -> pd.DataFrame:
    # A sample of the user's own may name no prompt; it is then a cluster of its own.
    return as_table(
        {"prompt": each.sample_id} | trial_record(each.sample_metadata or {}, each.score) for each in scores
    )
