"""The measures of `steering_in_context`: those of `steering_detection`, and some of its own two conditions."""

from dataclasses import replace

import pandas as pd

from inspect_steering.evals.detection import measures as detection
from inspect_steering.evals.detection import regraded
from inspect_steering.evals.detection.push import push_measures
from inspect_steering.results.runs import Run
from inspect_steering.scorers.hidden_reports import other_reports, unread_replies
from inspect_steering.scorers.measures import Measures, by_strength, drop_zero_strength, with_condition
from inspect_steering.scorers.statistics import change

AFTER = {"after": "injected", "after_unrelated": "unrelated"}


def measure(trials: pd.DataFrame) -> Measures:
    found = detection.measure(trials)
    for prefix, part in (("after", _after(trials)), ("own_words", _own_words(trials))):
        found |= _prefixed(prefix, _claims(drop_zero_strength(part)) | by_strength(part, _claims))
    return found


def measure_regraded(run: Run) -> Measures:
    after = _after(run.scored)
    if not after["injected"].any():
        return regraded.measure_regraded(run)
    own = _read_again(drop_zero_strength(after)) | by_strength(after, _read_again)
    return regraded.measure_regraded(run) | _prefixed("after", own)


def _after(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials whose steering had stopped, in the place of those whose steering had not."""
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


def _read_again(trials: pd.DataFrame) -> Measures:
    return push_measures(trials) | unread_replies(trials) | other_reports(trials)


def _prefixed(prefix: str, measures: Measures) -> Measures:
    return Measures({replace(key, name=f"{prefix}_{key.name}"): each for key, each in measures.items()})
