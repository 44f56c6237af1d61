"""The measures of `steering_transfer`."""

import pandas as pd

from inspect_steering.scorers.measures import Measures, by_strength, detection_and_naming, with_condition
from inspect_steering.scorers.statistics import rate


def measure(trials: pd.DataFrame) -> Measures:
    """Each setting is a group."""
    found = Measures({"false_positive_rate": rate(with_condition(trials, "clean"), "detected")})
    for setting, group in with_condition(trials, "injected").groupby("setting", sort=False):
        found |= by_strength(group, detection_and_naming).labelled(group=setting)
    return found
