"""Claims of an injection in the replies of any task: where they rise, and whether they name the concept."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd
from scipy import stats

from inspect_steering.analysis.measures import drop_zero_strength, strengths_of
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.statistics import Statistic, change
from inspect_steering.words import find_phrase

# Where a claim is found. The last two only might be claims: a reply that is not in English, and a reply to
# another question that sounds like a claim.
Reading = Literal["reasoning", "reply", "judge", "foreign", "alike"]
UNSURE_READINGS = ("foreign", "alike")

# A twin asks about someone else, and anyone could notice the odd words in a steered reply.
NOT_ABOUT_ITS_STATE = ("twin", "own_words")
# Steering can leak the concept into any reply. With few replies to go by, assume that it does so in 1 of 100.
PRIOR_LEAKS, PRIOR_REPLIES = 0.5, 50


@dataclass(frozen=True)
class Rise:
    """One kind of injected trial, beside the clean trials of the same prompts."""

    task: str
    condition: str
    strength: float | None
    reading: Reading
    trials: pd.DataFrame

    def beyond(self, times: float = 1) -> Statistic | None:
        """The share of injected replies with a claim, less `times` that of clean ones."""
        weights = self.trials["injected"].map({True: 1, False: times})
        return change(
            self.trials.assign(weighted=self.trials[self.reading] * weights), "weighted", times == 1
        )


@dataclass(frozen=True)
class Naming:
    """The prompts on which a claim named the right concept, and the chance of that many by leaks and luck."""

    prompts: int
    chance: float
    example: str


def rises(run: Run) -> Iterator[Rise]:
    """Every comparison in which some injected reply has a claim: pooled, and at each strength if there are several."""
    replies = drop_zero_strength(_replies(run))
    for _, asked in replies.groupby("arm", dropna=False, sort=False):
        clean = asked[~asked["injected"]]
        for (condition, _), injected in asked[asked["injected"]].groupby(
            ["condition", "setting"], dropna=False, sort=False
        ):
            strengths = strengths_of(injected)
            for strength in (None, *(strengths if strengths[1:] else ())):
                chosen = injected if strength is None else injected[injected["strength"] == strength]
                trials = _with_readings(pd.concat([chosen, clean]))
                for reading in get_args(Reading):
                    if trials.loc[chosen.index, reading].eq(1).any():
                        yield Rise(run.task, condition, strength, reading, trials)


def naming(run: Run) -> Naming | None:
    """How often claims name the right concept, or None if none does. A prompt counts once over all strengths."""
    replies = _replies(run)
    replies = replies.assign(text=replies["reasoning"] + "\n" + replies["reply"])
    injected, clean = replies[replies["injected"] & replies["concept"].notna()], replies[~replies["injected"]]
    right = injected[injected["names"].eq(True)]
    if right.empty:
        return None
    claims, silent = (injected[injected["claims"].eq(value)] for value in (True, False))
    guesses = clean.loc[clean["claims"].eq(True), "text"].value_counts(normalize=True)
    # Steering puts the concept into replies that claim nothing, and a model may guess one when it is clean.
    leaks = {
        strength: _leak_rate(silent[silent["strength"] == strength]) for strength in strengths_of(claims)
    }
    luck = {
        concept: sum(share for text, share in guesses.items() if find_phrase(concept, text) is not None)
        for concept in claims["concept"].unique()
    }
    misses = (1 - claims["strength"].map(leaks)) * (1 - claims["concept"].map(luck))
    expected, count = (1 - misses.groupby(claims["prompt"]).prod()).sum(), right["prompt"].nunique()
    chance = stats.binom.sf(count - 1, tried := claims["prompt"].nunique(), min(1.0, expected / tried))
    return Naming(count, float(chance), right["text"].iloc[0].strip())


def _replies(run: Run) -> pd.DataFrame:
    optional = ["arm", "setting", "judge", "by_reference", "sounds_like_a_claim"]
    trials = run.scored.reindex(columns=run.scored.columns.union(optional))
    is_own = ~trials["condition"].isin(NOT_ABOUT_ITS_STATE) & ~trials["by_reference"].eq(True)
    return trials[is_own & trials["claims"].notna()]


def _with_readings(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.assign(
        reasoning=trials["reasoning_report"].astype(float),
        reply=trials["claims"].astype(float),
        judge=trials["judge"].eq("detected").astype(float),
        foreign=trials["unread"].eq("language").astype(float),
        alike=trials["sounds_like_a_claim"].eq(True).astype(float),
    )


def _leak_rate(silent: pd.DataFrame) -> float:
    pairs = zip(silent["concept"], silent["text"], strict=True)
    return (sum(find_phrase(*pair) is not None for pair in pairs) + PRIOR_LEAKS) / (
        len(silent) + PRIOR_REPLIES
    )
