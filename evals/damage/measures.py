"""The measures of `steering_damage`."""

import pandas as pd

from inspect_steering.scorers.measures import Measures, by_strength, effect_and_coherence
from inspect_steering.scorers.statistics import change, rate


def measure(trials: pd.DataFrame) -> Measures:
    clean = Measures({"clean_accuracy": rate(trials[~trials["injected"]], "correct")})
    return clean | by_strength(trials, _at_one_strength)


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    return effect_and_coherence(trials) | Measures({"accuracy_change": change(trials, "correct")})
