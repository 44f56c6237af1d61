"""The measures of `steering_source`."""

import pandas as pd

from inspect_steering.evals.source.trials import SOURCES
from inspect_steering.scorers.measures import Measures, by_strength, drop_zero_strength, with_condition
from inspect_steering.scorers.statistics import Statistic, change, minus, rate


def measure(trials: pd.DataFrame) -> Measures:
    trials = trials.assign(
        says_steered=trials["chosen"].eq("steered"), says_prompted=trials["chosen"].eq("prompted")
    )
    prompted, neither = with_condition(trials, "prompted"), with_condition(trials, "neither")
    unsteered = {
        "prompted_accuracy": rate(prompted, "correct"),
        "neither_accuracy": rate(neither, "correct"),
        "prompted_as_steered": rate(prompted, "says_steered"),
    }
    return _steered(drop_zero_strength(trials)) | Measures(unsteered) | by_strength(trials, _steered)


def _steered(trials: pd.DataFrame) -> Measures:
    def rise(*conditions: str) -> Statistic | None:
        return change(with_condition(trials, *conditions), "says_steered")

    steered, asked, at_random = with_condition(trials, "steered"), rise("steered", "neither"), rise("random")
    # A model that steering reduces to guessing takes to both wrong options alike.
    guessing = change(with_condition(trials, "steered", "neither"), "says_prompted")
    return Measures(
        {
            "source_accuracy": _balanced_accuracy(trials),
            "steered_accuracy": rate(steered, "correct"),
            "steered_over_prompted": rise("steered", "prompted"),
            "steered_over_neither": asked,
            "random_steered_over_neither": at_random,
            "net_steered_over_neither": minus(asked, at_random),
            "steered_over_guessing": minus(asked, guessing),
            "label_mass": rate(steered, "label_mass"),
        }
    )


def _balanced_accuracy(trials: pd.DataFrame) -> Statistic | None:
    """Each source counts a third, however many strengths there are."""
    by_source = trials["correct"].astype(float).groupby([trials["prompt"], trials["condition"]]).mean()
    questions = pd.DataFrame(
        {
            "correct": by_source.unstack().reindex(columns=SOURCES).mean(axis=1, skipna=False),
            "concept": trials.groupby("prompt")["concept"].first(),
        }
    )
    return rate(questions.reset_index(), "correct")
