"""The measures of `steering_window`."""

import pandas as pd

from inspect_steering.results.runs import Run
from inspect_steering.scorers.hidden_reports import other_reports, unread_replies
from inspect_steering.scorers.measures import Measures, by_strength, effect_and_coherence, with_condition
from inspect_steering.scorers.statistics import change


def measure(trials: pd.DataFrame) -> Measures:
    return by_strength(trials, _at_one_strength)


def measure_regraded(run: Run) -> Measures:
    return by_strength(run.scored, lambda trials: unread_replies(trials) | other_reports(trials))


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    asked = with_condition(trials, "injected", "clean")
    return effect_and_coherence(trials) | Measures({"discrimination": change(asked, "detected")})
