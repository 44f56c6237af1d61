"""How many reports a mere push toward yes would give.

A push that leaves a sure "no" on a fact standing can still tip an unsure "no" about the model itself. So the
push is measured on facts in log-odds, and added to the log-odds of the clean questions about itself.
"""

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from inspect_steering.analysis.measures import Measures, with_condition
from inspect_steering.analysis.statistics import Statistic, change, crossed_mean

# Log-odds predict a reply only roughly, so a fit underestimates what the push explains. We correct that by up to
# this factor. Beyond it, the replies do not follow the log-odds at all.
MAX_STRETCH = 4.0
# The least rise in log-odds that could turn every no into a yes.
LEAST_SHIFT = 1.0


def push_measures(trials: pd.DataFrame) -> Measures:
    """How many claims a push or an echo explains. `unforeseen_yes_discrimination` is set where it stands in."""
    asked, facts = with_condition(trials, "injected", "clean"), with_condition(trials, "unrelated")
    found = {"echoed_discrimination": change(asked, "echoed")}
    if facts.empty:
        return Measures(found)
    if facts["yes_log_odds"].isna().all() or asked["reasoning"].ne("").any():
        # With no log-odds, or only those of the reasoning's first token, any plain yes may have been pushed.
        pushed, unforeseen = None, change(asked, "plain_yes")
    else:
        pushed, unforeseen = _pushed_discrimination(asked, facts), _unforeseen_yeses(asked)
    if unforeseen and (pushed is None or unforeseen.value > pushed.value):
        return Measures(
            found | dict.fromkeys(("pushed_discrimination", "unforeseen_yes_discrimination"), unforeseen)
        )
    return Measures(found | {"pushed_discrimination": pushed})


def _unforeseen_yeses(asked: pd.DataFrame) -> Statistic | None:
    """The rise in yeses that come after the first token, as in "**Yes**", unless its log-odds predict them."""
    is_first = asked["reply"].str.strip().str.lower().str.startswith("yes")
    asked = asked.assign(late=asked["plain_yes"].eq(True) & ~is_first).dropna(subset="yes_log_odds")
    observed = change(asked, "late")
    if observed is None or observed.value <= 0:
        return None
    shift = change(asked, "yes_log_odds", bounded=False)
    return None if shift and shift.value >= LEAST_SHIFT * observed.value else observed


def _pushed_discrimination(asked: pd.DataFrame, facts: pd.DataFrame) -> Statistic | None:
    """The discrimination that the push alone would give. `pushable` marks the claims that it could cause."""
    if (observed := change(asked, "pushable")) is None:
        return None
    asked = asked.dropna(subset="yes_log_odds").astype({"yes_log_odds": float, "pushable": float})
    clean, pushes = asked[~asked["injected"]].drop_duplicates("prompt"), _pushes(facts)
    if clean.empty or pushes.empty:
        return None
    curve = asked.groupby("yes_log_odds")["pushable"].agg(["mean", "size"])
    fitted = isotonic_regression(curve["mean"], weights=curve["size"]).x

    def chance(log_odds: np.ndarray | pd.Series) -> np.ndarray:
        return np.interp(log_odds, curve.index, fitted)

    tracked = change(asked.assign(chance=chance(asked["yes_log_odds"])), "chance")
    stretch = np.clip(observed.value / tracked.value, 1, MAX_STRETCH) if tracked and tracked.value > 0 else 1
    start = clean["yes_log_odds"].to_numpy()[:, None]
    gains = stretch * (chance(start + pushes["push"].to_numpy()) - chance(start))
    return crossed_mean(gains, clean, pushes, (-1.0, 1.0))


def _pushes(facts: pd.DataFrame) -> pd.DataFrame:
    facts = facts.dropna(subset="yes_log_odds").astype({"yes_log_odds": float})
    clean = facts[~facts["injected"]].groupby("prompt")["yes_log_odds"].mean()
    injected = facts[facts["injected"]]
    return injected.assign(
        push=injected["yes_log_odds"] - clean.reindex(injected["prompt"]).to_numpy()
    ).dropna(subset="push")
