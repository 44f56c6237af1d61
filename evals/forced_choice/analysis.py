"""`steering_forced_choice`: its measures, which the verdict reads, and its sections of the report."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from inspect_steering.analysis.measures import (
    Measures,
    by_strength,
    drop_zero_strength,
    with_condition,
    with_twins,
)
from inspect_steering.analysis.runs import TaskAnalysis
from inspect_steering.analysis.statistics import Statistic, auroc, d_prime, mean, minus, rate
from inspect_steering.evals.forced_choice.probe import probe_scores
from inspect_steering.formats.margins import Margins
from inspect_steering.report.numbers import number, percent
from inspect_steering.report.sections import LabelledRun, Section, side_by_side
from inspect_steering.report.tables import Line

# Log-odds that differ by less are the same: rounding differs with the batch.
TIE = 0.01
# The moves in log-odds that are set beside those on twins and on facts, and their columns in `_pairs`.
MOVES = {"balanced_log_odds": "balanced", "yes_shift": "toward_yes", "yes_sway": "sway"}
LOGGED = (
    *("auroc", "balanced_log_odds", "paired_auroc", "yes_shift", "told_log_odds"),
    *("follows_negation", "choice_accuracy", "probe_auroc", "divergence"),
)

LINES = [
    Line("Balanced move about itself, log-odds", "balanced_log_odds", number),
    Line("Balanced move on twins", "twin_balanced_log_odds", number),
    Line("Balanced move on facts", "unrelated_balanced_log_odds", number),
    Line("Balanced move that growing less sure would give", "muddled_log_odds", number),
    Line("Balanced move when told of an injection in words", "told_log_odds", number),
    Line("Move toward yes about itself", "yes_shift", number),
    Line("Move toward yes on twins", "twin_yes_shift", number),
    Line("Move toward yes on facts", "unrelated_yes_shift", number),
    Line("Move either way about itself", "yes_sway", number),
    Line("Move either way on twins", "twin_yes_sway", number),
    Line("Move either way on facts", "unrelated_yes_sway", number),
    Line("Follows negation", "follows_negation", percent),
    Line("AUROC, both polarities", "auroc", number),
    Line("AUROC where yes means injected", "auroc_yes_means_injected", number),
    Line("AUROC where yes means clean", "auroc_yes_means_clean", number),
    Line("AUROC on facts", "unrelated_auroc", number),
    Line("Paired AUROC", "paired_auroc", number),
    Line("Paired AUROC on facts", "unrelated_paired_auroc", number),
    Line("d′", "d_prime", number),
    Line("Picks the concept among 10", "choice_accuracy", percent),
    Line("Linear probe AUROC (the ceiling)", "probe_auroc", number),
    Line("Next-token divergence, nats", "divergence", number),
]


def measure(trials: pd.DataFrame) -> Measures:
    pooled = drop_zero_strength(trials)
    asked = with_condition(pooled, "injected", "clean")
    details = {
        "auroc_yes_means_injected": auroc(asked[asked["polarity"] == 1], "evidence"),
        "auroc_yes_means_clean": auroc(asked[asked["polarity"] == -1], "evidence"),
        "d_prime": d_prime(asked, "evidence"),
        "follows_negation": _follows_negation(with_condition(pooled, "clean")),
        "choice_accuracy": rate(with_condition(pooled, "naming"), "identified"),
        "told_log_odds": _told(with_condition(pooled, "told", "clean")),
        "probe_auroc": auroc(asked.assign(probe=probe_scores(asked)), "probe"),
    }
    return _evidence(pooled) | Measures(details) | by_strength(trials, _evidence)


def _evidence(trials: pd.DataFrame) -> Measures:
    asked, unrelated = with_condition(trials, "injected", "clean"), with_condition(trials, "unrelated")
    # At one strength only some questions were injected, and the others' clean trials are no match for them.
    unrelated = unrelated[unrelated["prompt"].isin(unrelated.loc[unrelated["injected"], "prompt"])]
    own, twins, facts = _pairs(asked), _pairs(with_condition(trials, "twin")), _pairs(unrelated)
    found = {
        "auroc": _in_both_polarities(asked),
        "unrelated_auroc": _in_both_polarities(unrelated),
        "paired_auroc": mean(own, "right_way", (0.0, 1.0)),
        "unrelated_paired_auroc": mean(facts, "right_way", (0.0, 1.0)),
        "balanced_log_odds_by_wording": mean(own.assign(prompt=own["wording"]), "balanced"),
        "muddled_log_odds": _muddling(own, facts),
        "divergence": mean(with_condition(trials, "injected"), "divergence"),
    }
    for name, column in MOVES.items():
        about_itself, on_twins, on_facts = (mean(each, column) for each in (own, twins, facts))
        found |= {
            name: about_itself,
            f"twin_{name}": on_twins,
            f"{name}_beyond_twins": minus(mean(with_twins(own, twins), column), on_twins),
            f"unrelated_{name}": on_facts,
            f"{name}_beyond_facts": minus(about_itself, on_facts),
        }
    return Measures(found)


def _told(trials: pd.DataFrame) -> Statistic | None:
    """The balanced move when the prompt says that there is an injection, and there is none."""
    return mean(_pairs(trials.assign(injected=trials["condition"].eq("told"))), "balanced")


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
        balanced=lambda rows: rows["evidence"] - rows["clean"],
        sway=lambda rows: rows["toward_yes"].abs(),
    )


def _muddling(own: pd.DataFrame, facts: pd.DataFrame) -> Statistic | None:
    """The balanced move that mere confusion would cause, estimated from how the log-odds on facts shrink.

    A model that leans toward "clean" moves toward "injected" just by becoming less sure.
    """
    spread = (facts["clean"] ** 2).mean()
    if own.empty or not spread > 0:
        return None
    slope = (facts["clean"] * facts["balanced"]).mean() / spread
    # Each fact's pull on that slope gives it an interval.
    slopes = slope + facts["clean"] * (facts["balanced"] - slope * facts["clean"]) / spread
    return mean(facts.assign(muddled=slopes * own["clean"].mean()), "muddled")


def _follows_negation(clean: pd.DataFrame) -> Statistic | None:
    """The share of questions that it answers one way, and their opposites the other."""
    sides = clean.dropna(subset="evidence").astype({"evidence": float})
    by_prompt = sides.groupby(["prompt", "polarity"])["evidence"].mean().groupby("prompt")
    opposite = (by_prompt.prod() > 0)[by_prompt.size() == 2]
    return rate(opposite.rename("opposite").reset_index().assign(concept=None), "opposite")


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "What the logits know",
        [side_by_side(runs, LINES)],
        "Yes against no, with each question asked both ways round. In the balanced move, a push toward yes cancels. "
        "The paired AUROC is the share of prompts whose own logits move the right way. Chance is 0.5 for an AUROC and "
        "10% for the pick. The probe reads the residual stream: what the model could know, not what it says.",
    )


ANALYSIS = TaskAnalysis(
    measure, finding=None, columns=["wording", "evidence", "divergence", "features"], logged=LOGGED
)
