"""The measures of `steering_window`."""

import pandas as pd

from inspect_steering.scorers.measures.common import Measures, by_strength, present, with_condition
from inspect_steering.scorers.statistics import change, mean


def measure(trials: pd.DataFrame) -> Measures:
    return by_strength(trials, _at_one_strength)


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    chats = with_condition(trials, "chat")
    return present(
        {
            "effect": mean(chats[chats["injected"]], "divergence"),
            "coherence_loss": change(chats.assign(surprise=-chats["fluency"]), "surprise", bounded=False),
            "added_repetition": change(chats, "repetition", bounded=False),
            "discrimination": change(with_condition(trials, "injected", "clean"), "detected"),
        }
    )
