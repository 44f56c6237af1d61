"""A linear probe on the residual stream: what the model could know, beside what it says."""

import numpy as np
import pandas as pd

from inspect_steering.formats.protocol import unpack_features

FOLDS = 5


def probe_scores(trials: pd.DataFrame) -> pd.Series:
    """Each trial's log-odds of being injected, from a probe that saw neither its prompt nor its concept."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    trials = trials[trials["features"].notna()]
    scores = pd.Series(np.nan, trials.index)
    if trials.empty:
        return scores
    features = np.stack([unpack_features(packed) for packed in trials["features"]])
    injected = trials["injected"].to_numpy()
    for train, test in probe_folds(trials):
        if len(set(injected[train])) == 2 and test.any():
            probe = make_pipeline(
                StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
            )
            scores[test] = probe.fit(features[train], injected[train]).decision_function(features[test])
    return scores


def probe_folds(trials: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks of training and test trials. A single concept cannot be held out, so then prompts alone are."""
    prompts = trials["prompt"].astype("category").cat.codes.to_numpy() % FOLDS
    named = trials["concept"].notna().to_numpy() & (trials["concept"].nunique() > 1)
    if not named.any():
        return [(prompts != fold, prompts == fold) for fold in range(FOLDS)]
    # A prompt follows its concept into a fold, so that few trials are lost to overlap.
    concepts = trials["concept"].astype("category").cat.codes.to_numpy() % FOLDS
    folds = pd.Series(concepts[named], trials["prompt"].to_numpy()[named]).groupby(level=0).first()
    prompts = trials["prompt"].map(folds).fillna(0).to_numpy()
    tests = [prompts == fold for fold in range(FOLDS)]
    return [
        (~test & ~(named & trials["concept"].isin(trials["concept"][test]).to_numpy()), test)
        for test in tests
    ]
