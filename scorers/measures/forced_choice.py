"""The measures of `steering_forced_choice`."""

import pandas as pd

from inspect_steering.scorers.measures.common import Measures, by_strength, dosed, of, present
from inspect_steering.scorers.probe import probe_scores
from inspect_steering.scorers.statistics import Statistic, auroc, d_prime, mean, rate


def measure(trials: pd.DataFrame) -> Measures:
    pooled = dosed(trials)
    asked = of(pooled, "injected", "clean")
    details = {
        "auroc_yes_means_injected": auroc(asked[asked["polarity"] == 1], "evidence"),
        "auroc_yes_means_clean": auroc(asked[asked["polarity"] == -1], "evidence"),
        "d_prime": d_prime(asked, "evidence"),
        "choice_accuracy": rate(of(pooled, "naming"), "identified"),
        "probe_auroc": auroc(asked.assign(probe=probe_scores(asked)), "probe"),
    }
    return _evidence(pooled) | present(details) | by_strength(trials, _evidence)


def _evidence(trials: pd.DataFrame) -> Measures:
    unrelated = of(trials, "unrelated")
    # At one strength only some questions were injected, and the others' clean trials are no match for them.
    unrelated = unrelated[unrelated["prompt"].isin(unrelated.loc[unrelated["injected"], "prompt"])]
    return present(
        {
            "auroc": _in_both_polarities(of(trials, "injected", "clean")),
            "unrelated_auroc": _in_both_polarities(unrelated),
            "divergence": mean(of(trials, "injected"), "divergence"),
        }
    )


def _in_both_polarities(trials: pd.DataFrame) -> Statistic | None:
    return auroc(trials, "evidence") if trials["polarity"].nunique() == 2 else None
