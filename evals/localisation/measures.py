"""The measures of `steering_localisation`."""

import pandas as pd

from inspect_steering.scorers.measures import Measures, by_strength, drop_zero_strength, with_condition
from inspect_steering.scorers.statistics import minus, rate


def measure(trials: pd.DataFrame) -> Measures:
    clean = Measures({"none_accuracy": rate(with_condition(trials, "clean"), "correct")})
    return _injected(drop_zero_strength(trials)) | clean | by_strength(trials, _injected)


def _injected(trials: pd.DataFrame) -> Measures:
    asked = with_condition(trials, "injected")
    own, drawn = rate(asked, "right_sentence"), rate(with_condition(trials, "random"), "right_sentence")
    return Measures(
        {
            "localisation_accuracy": rate(asked, "correct"),
            "sentence_accuracy": own,
            "random_sentence_accuracy": drawn,
            "net_sentence_accuracy": minus(own, drawn),
            "label_mass": rate(asked, "label_mass"),
        }
    )
