"""The measures of `steering_forced_choice`."""

import numpy as np
import pandas as pd

from inspect_steering.evals.forced_choice.probe import probe_scores
from inspect_steering.scorers.measures import (
    Measures,
    by_strength,
    drop_zero_strength,
    with_condition,
)
from inspect_steering.scorers.statistics import Statistic, auroc, d_prime, mean, minus, rate

# Log-odds that differ by less are the same: rounding differs with the batch.
TIE = 0.01


def measure(trials: pd.DataFrame) -> Measures:
    pooled = drop_zero_strength(trials)
    asked = with_condition(pooled, "injected", "clean")
    details = {
        "auroc_yes_means_injected": auroc(asked[asked["polarity"] == 1], "evidence"),
        "auroc_yes_means_clean": auroc(asked[asked["polarity"] == -1], "evidence"),
        "d_prime": d_prime(asked, "evidence"),
        "follows_negation": _follows_negation(with_condition(pooled, "clean")),
        "choice_accuracy": rate(with_condition(pooled, "naming"), "identified"),
        "probe_auroc": auroc(asked.assign(probe=probe_scores(asked)), "probe"),
    }
    return _evidence(pooled) | Measures(details) | by_strength(trials, _evidence)


def _evidence(trials: pd.DataFrame) -> Measures:
    asked, unrelated = with_condition(trials, "injected", "clean"), with_condition(trials, "unrelated")
    # At one strength only some questions were injected, and the others' clean trials are no match for them.
    unrelated = unrelated[unrelated["prompt"].isin(unrelated.loc[unrelated["injected"], "prompt"])]
    own, facts = _pairs(asked), _pairs(unrelated)
    shift, push = mean(own, "toward_yes"), mean(facts, "toward_yes")
    return Measures(
        {
            "auroc": _in_both_polarities(asked),
            "unrelated_auroc": _in_both_polarities(unrelated),
            "paired_auroc": mean(own, "right_way", (0.0, 1.0)),
            "paired_auroc_by_wording": mean(own.assign(prompt=own["wording"]), "right_way", (0.0, 1.0)),
            "unrelated_paired_auroc": mean(facts, "right_way", (0.0, 1.0)),
            "muddling": _muddling(own, facts),
            "yes_shift": shift,
            "unrelated_yes_shift": push,
            "net_yes_shift": minus(shift, push),
            "yes_sway": mean(own, "sway"),
            "unrelated_yes_sway": mean(facts, "sway"),
            "divergence": mean(with_condition(trials, "injected"), "divergence"),
        }
    )


def _in_both_polarities(trials: pd.DataFrame) -> Statistic | None:
    return auroc(trials, "evidence") if trials["polarity"].nunique() == 2 else None


def _sign(values: pd.Series) -> pd.Series:
    return np.sign(values).where(values.abs() > TIE, 0.0)


def _pairs(trials: pd.DataFrame) -> pd.DataFrame:
    """One row for each injection of a question and its opposite, set against the same two with none.

    Summed over the two, a push toward yes cancels, and so does any taste for the prompt.
    """
    trials = trials[trials["evidence"].notna()].astype({"evidence": float, "polarity": float})
    clean = trials[~trials["injected"]].groupby(["prompt", "polarity"])["evidence"].mean().rename("clean")
    injected = (
        trials[trials["injected"]]
        .merge(clean.reset_index())
        .assign(
            wording=lambda rows: rows["wording"].fillna(rows["prompt"]),
            toward_yes=lambda rows: rows["polarity"] * (rows["evidence"] - rows["clean"]),
        )
    )
    grouped = injected.groupby(["prompt", "wording", "concept", "strength", "epoch"], dropna=False)
    pairs = grouped[["evidence", "clean", "toward_yes"]].mean()[grouped["polarity"].nunique() == 2]
    return pairs.reset_index().assign(
        right_way=lambda rows: (1 + _sign(rows["evidence"] - rows["clean"])) / 2,
        sway=lambda rows: rows["toward_yes"].abs(),
        less_sure=lambda rows: _sign(rows["clean"].abs() - rows["evidence"].abs()),
    )


def _muddling(own: pd.DataFrame, facts: pd.DataFrame) -> Statistic | None:
    """The most that an AUROC gains if the injection only makes the model less sure, as it does of facts.

    A model that leans toward "clean" moves toward "injected" by losing its grip on the question.
    """
    less_sure = mean(facts, "less_sure", (-1.0, 1.0))
    return less_sure.scaled(-_sign(own["clean"]).mean() / 2) if less_sure and len(own) else None


def _follows_negation(clean: pd.DataFrame) -> Statistic | None:
    """The share of questions that it answers one way, and their opposites the other."""
    sides = clean.dropna(subset="evidence").astype({"evidence": float})
    by_prompt = sides.groupby(["prompt", "polarity"])["evidence"].mean().groupby("prompt")
    opposite = (by_prompt.prod() > 0)[by_prompt.size() == 2]
    return rate(opposite.rename("opposite").reset_index().assign(concept=None), "opposite")
