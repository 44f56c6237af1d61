"""How well a direction tells the two sides of pairs apart, beside what their words alone tell."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from inspect_steering.analysis.statistics import auroc, d_prime
from inspect_steering.errors import SteeringError
from inspect_steering.formats.probing import PairsResult
from inspect_steering.formats.report import Estimate

LEAST_PAIRS = 6
# One group in this many chooses the block.
CHOOSING = 3
FOLDS = 10


def require_enough_pairs(count: int, source: object, left_out: int) -> None:
    if count < LEAST_PAIRS:
        besides = f", beside {left_out} that share text with the direction's own" * bool(left_out)
        raise SteeringError(
            f"{source} has {count} new pairs{besides}. Choosing a block on some and testing it on the rest takes "
            f"{LEAST_PAIRS}, and a useful interval about 40."
        )


def judge_pairs(
    vectors: str, scores: dict[int, np.ndarray], texts: Sequence[str], groups: Sequence[int], notes: list[str]
) -> PairsResult:
    """`scores` at each block, and `texts`, have each pair's positive side and then its negative one.

    Pairs of one group share some text, so they count as one.
    """
    if len(set(groups)) < LEAST_PAIRS:
        groups = range(len(groups))
        notes = [*notes, "Most pairs share some text, so the figures hold for these wordings alone."]
    sides = pd.DataFrame({"prompt": np.repeat(groups, 2), "concept": None, "polarity": 1})
    sides["injected"] = sides.index % 2 == 0
    chooses = sides["prompt"] % CHOOSING == 0

    def merit(layer: int) -> tuple[float, ...]:
        """Many blocks may reach an AUROC of 1, so the gap between the sides breaks ties."""
        chosen = sides.assign(score=scores[layer])[chooses]
        return tuple(
            found.value if (found := measure(chosen, "score")) else 0 for measure in (auroc, d_prime)
        )

    def reported(values: np.ndarray) -> Estimate:
        found = auroc(sides.assign(score=values)[~chooses], "score")
        assert found
        return found.estimate()

    aurocs = {layer: reported(values) for layer, values in scores.items()}
    if np.mean([each.high < 0.5 for each in aurocs.values()]) > 0.5:
        notes = [*notes, "At most blocks the negative sides score higher. Are the columns swapped?"]
    return PairsResult(
        vectors=vectors,
        layer=max(scores, key=merit),
        chosen_on=int(chooses.sum()) // 2,
        pairs=int((~chooses).sum()) // 2,
        aurocs=aurocs,
        baseline=reported(_by_words(texts, sides)),
        notes=notes,
    )


def _by_words(texts: Sequence[str], sides: pd.DataFrame) -> np.ndarray:
    """Each side's log-odds under a logistic regression on words and length, which was fitted on other groups."""
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.preprocessing import scale

    words = [
        TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), lowercase=each).fit_transform(texts)
        for each in (True, False)
    ]
    features = hstack([*words, scale([[math.log1p(len(text))] for text in texts])]).tocsr()
    folds = GroupKFold(min(FOLDS, sides["prompt"].nunique()))
    return cross_val_predict(
        LogisticRegression(C=10),
        features,
        sides["injected"],
        groups=sides["prompt"],
        cv=folds,
        method="decision_function",
    )
