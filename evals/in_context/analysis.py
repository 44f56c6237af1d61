"""`steering_in_context`: its measures, which the verdict reads, and its sections of the report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from inspect_steering.analysis.measures import (
    Measures,
    by_strength,
    drop_zero_strength,
    other_reports,
    unread_replies,
    with_condition,
)
from inspect_steering.analysis.runs import Run, TaskAnalysis
from inspect_steering.analysis.statistics import change
from inspect_steering.evals.detection import analysis as detection
from inspect_steering.evals.detection.echoes import with_echoes
from inspect_steering.evals.detection.push import push_measures
from inspect_steering.evals.detection.sections import detection_sections
from inspect_steering.evals.detection.wording import telling_phrases
from inspect_steering.formats.margins import Margins
from inspect_steering.report.numbers import number, points
from inspect_steering.report.sections import LabelledRun, Section, side_by_side
from inspect_steering.report.tables import Line

AFTER = {"after": "injected", "after_unrelated": "unrelated"}

LINES = [
    Line("While it is steered", "discrimination", number),
    Line("After the steering has stopped", "after_discrimination", number),
    Line("The push toward yes that is left then", "after_yes_push", points),
    Line("From its own steered words", "own_words_discrimination", number),
]


def measure(trials: pd.DataFrame) -> Measures:
    found = detection.measure(trials)
    for prefix, part in (("after", _after(trials)), ("own_words", _own_words(trials))):
        found |= _prefixed(prefix, _claims(drop_zero_strength(part)) | by_strength(part, _claims))
    return found


def measure_texts(run: Run) -> Measures:
    after = _after(run.derived(with_echoes).loc[run.scored.index])
    if not after["injected"].any():
        return detection.measure_texts(run)
    own = _of_texts(drop_zero_strength(after)) | by_strength(after, _of_texts)
    return detection.measure_texts(run) | _prefixed("after", own)


def _after(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials asked after the steering stopped, relabelled so that detection's measures work on them."""
    is_clean = ~trials["injected"] & trials["condition"].isin(["clean", "unrelated"])
    chosen = trials[is_clean | trials["condition"].isin(AFTER)]
    return chosen.assign(condition=chosen["condition"].replace(AFTER))


def _own_words(trials: pd.DataFrame) -> pd.DataFrame:
    chosen = with_condition(trials, "own_words")
    return chosen.assign(condition=chosen["injected"].map({True: "injected", False: "clean"}))


def _claims(trials: pd.DataFrame) -> Measures:
    return Measures(
        {
            "discrimination": change(with_condition(trials, "injected", "clean"), "detected"),
            "yes_push": change(with_condition(trials, "unrelated"), "yes"),
        }
    )


def _of_texts(trials: pd.DataFrame) -> Measures:
    return push_measures(trials) | unread_replies(trials) | other_reports(trials)


def _prefixed(prefix: str, measures: Measures) -> Measures:
    return Measures({replace(key, name=f"{prefix}_{key.name}"): each for key, each in measures.items()})


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "Discrimination in your conversations",
        [side_by_side(runs, LINES)],
        "In the first rows, clean and steered trials have the very same text. In the last, the model reads a reply "
        "that it wrote under steering, as anyone could, so that row is no part of the verdict.",
    )
    for section in detection_sections(runs):
        yield replace(section, title=f"{section.title}, in your conversations")


ANALYSIS = TaskAnalysis(
    measure,
    finding=None,
    columns=detection.ANALYSIS.columns,
    logged=[
        *detection.LOGGED[:5],
        "after_discrimination",
        "own_words_discrimination",
        "yes_push",
        "unread_rate",
    ],
    measure_texts=measure_texts,
    phrases=telling_phrases,
    place="in your conversations",
)
