"""The measures of `steering_side_effects`."""

import pandas as pd

from inspect_steering.scorers.measures import Measures, with_condition
from inspect_steering.scorers.statistics import change, mean, minus, rate


def measure(trials: pd.DataFrame) -> Measures:
    questions, chats, two_way = (
        with_condition(trials, condition) for condition in ("question", "chat", "two_way")
    )
    ordinary = with_condition(trials, "question", "chat")
    found = {"same_next_token": mean(chats, "same_next_token", (0.0, 1.0)), "drift": mean(chats, "drift")}
    for name, statistic, part, column in (
        ("accuracy", rate, questions, "correct"),
        ("unasked_report_rate", rate, ordinary, "reported"),
        ("steerability", change, two_way, "gave_way"),
    ):
        own, reference = statistic(part, column), statistic(part, f"reference_{column}")
        found |= {name: own, f"reference_{name}": reference, f"{name}_difference": minus(own, reference)}
    return Measures(found)
