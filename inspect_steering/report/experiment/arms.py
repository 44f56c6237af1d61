"""Reading the logs of an experiment's arms, and lining their scores up sample by sample."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
from inspect_ai.log import EvalLog, EvalSpec

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.files.settings import validated
from inspect_steering.files.storage import check_format
from inspect_steering.logs import input_digest, log_files, open_log
from inspect_steering.records import EXPERIMENT_KEY, OWN_VECTOR, Arm, Design
from inspect_steering.scorers.values import as_number

# A score in words becomes one share for each word, unless there are more words than this.
MAX_CATEGORIES = 10
# With this share of numbers, a word such as "N/A" is a missing score.
MOSTLY_NUMBERS = 0.9


@dataclass(frozen=True)
class Arms:
    """`spec` is the unsteered arm's."""

    design: Design
    spec: EvalSpec
    files: dict[Arm, Path]


@dataclass(frozen=True)
class Scores:
    """Each score as a table, with a row for each sample and epoch, and a column for each arm's name.

    Attributes:
        unusable: The scores that are free text.
        limited: For each arm, the share of its samples that one of the task's limits ended.
    """

    tables: dict[str, pd.DataFrame]
    samples: int
    unusable: list[str]
    limited: dict[str, float]


def find_arms(log_dir: str | Path) -> list[Arms]:
    """The experiments in a folder. Of two logs of one arm, the later stands."""
    found: dict[str, dict[Arm, tuple[EvalSpec, Path]]] = defaultdict(dict)
    specs = [(open_log(file, header_only=True).eval, file) for file in log_files(log_dir)]
    for spec, file in sorted(specs, key=lambda pair: str(pair[0].created)):
        if stored := (spec.metadata or {}).get(EXPERIMENT_KEY):
            check_format(stored, f"The log {file.name}")
            design = validated(Design, stored, f"The log {file.name}")
            if arm := _arm(spec, design):
                found[digest(stored, spec.task, spec.task_args_passed, spec.model)][arm] = spec, file
    return [
        Arms(
            Design(**(spec.metadata or {})[EXPERIMENT_KEY]),
            spec,
            {arm: file for arm, (_, file) in arms.items()},
        )
        for arms in found.values()
        if Arm() in arms
        for spec in [arms[Arm()][0]]
    ]


def _arm(spec: EvalSpec, design: Design) -> Arm | None:
    """A steered arm's injection file has the arm's name."""
    if file := spec.model_args.get("injection"):
        steered = design.arms(OWN_VECTOR, *design.controls)
        return next((arm for arm in steered if arm.name == PurePath(file).stem), None)
    return Arm(instruction=spec.model_args.get("instruction"))


def read_scores(arms: Arms) -> Scores:
    values: dict[str, dict[tuple[str, str, int], Any]] = defaultdict(dict)
    limited, known = {}, set[str]()
    for arm in sorted(arms.files, key=lambda arm: arm != Arm()):
        log = open_log(arms.files[arm], exclude_fields={"events", "messages", "store", "attachments"})
        samples, keys = log.samples or [], _sample_keys(log)
        known = known or set(keys.values())
        if not set(keys.values()) <= known:
            raise SteeringError(
                f"The arm {arm.name} had other samples than the unsteered one: {log.eval.task} draws them anew each "
                "time that it is built, or its data changed. Give it a seed or turn its shuffling off, "
                "and use another --out."
            )
        limited[arm.name] = sum(bool(each.limit) for each in samples) / max(1, len(samples))
        for sample in (each for each in samples if not each.error):
            for scorer, score in (sample.scores or {}).items():
                for name, value in _parts(scorer, score.value):
                    values[name][arm.name, keys[sample.id], sample.epoch] = value
    tables = {name: list(_numbers(name, found)) for name, found in values.items()}
    own = [arm.name for arm in (Arm(), *arms.design.arms(OWN_VECTOR))]
    return Scores(
        {
            name: table.reindex(columns=table.columns.union(own))
            for parts in tables.values()
            for name, table in parts
            if table.reindex(columns=own).notna().any(axis=None)
        },
        len(known),
        [name for name, parts in tables.items() if not parts],
        limited,
    )


def _sample_keys(log: EvalLog) -> dict[int | str, str]:
    """What pairs a sample across arms. Inspect numbers those with no id after any shuffling, so they go by input."""
    inputs = {sample.id: input_digest(sample) for sample in log.samples or []}
    planned = log.eval.dataset.sample_ids or list(inputs)
    if set(planned) != set(range(1, len(planned) + 1)):
        return {each: f"{each!r} {text}" for each, text in inputs.items()}
    keys, seen = {}, Counter[str]()
    for number in sorted(inputs):
        seen[inputs[number]] += 1
        keys[number] = f"{inputs[number]} {seen[inputs[number]]}"
    return keys


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) or not isinstance(value, Mapping | Sequence):
        # Inspect marks a sample as unscored with NaN.
        if value is not None and not math.isnan(as_number(value) or 0):
            yield name, value
        return
    for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from _parts(f"{name}.{key}", part)


def _numbers(name: str, values: dict[tuple[str, str, int], Any]) -> Iterator[tuple[str, pd.DataFrame]]:
    def table(series: pd.Series) -> pd.DataFrame:
        return series.astype(float).unstack(level=0)

    given = pd.Series(values, dtype=object)
    numbers = given.map(as_number)
    if numbers.notna().mean() >= MOSTLY_NUMBERS or not all(isinstance(each, str) for each in given):
        yield name, table(numbers)
    elif len(words := sorted(set(given := given.astype(str)))) <= MAX_CATEGORIES:
        # Of two words, the second's share would only mirror the first's.
        for word in words[:1] if len(words) == 2 else words:
            yield f"{name} = {word}", table(given.eq(word))
