"""A check that needs no grader: does the wording of a reply give the injection away?"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from inspect_steering.analysis.measures import (
    Measures,
    by_strength,
    drop_zero_strength,
    with_condition,
    with_twins,
)
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.statistics import mean, minus
from inspect_steering.formats.report import Phrase
from inspect_steering.words import find_phrase, forms, plain, tokens, words

FOLDS = 5
# A phrase counts if its lean toward injected or clean replies is this many standard errors. It takes nine prompts.
LEAST_LEAN = 3.0
LONGEST_PHRASE = 3
SHOWN = 5
# These cannot clash with a reply's tokens, since < and > are tokens of their own.
START, END = "<start>", "<end>"
PLACES: dict[tuple[bool, bool], Any] = {
    (False, False): "anywhere",
    (True, False): "start",
    (False, True): "end",
    (True, True): "whole",
}


@dataclass(frozen=True)
class Wording:
    measures: Measures
    phrases: list[Phrase]


def compare_wording(trials: pd.DataFrame) -> Wording:
    """Replies to questions about itself, beside those to their twins and to ordinary requests."""
    own, twins, ordinary = (
        _paired(with_condition(trials, *conditions))
        for conditions in (["injected", "clean"], ["twin"], ["ordinary"])
    )
    # More prompts would teach better phrases, so both sides learn from the same ones.
    own = own if twins.empty else with_twins(own, twins)
    if own.empty:
        return Wording(Measures(), [])
    pairs = pd.concat([own, twins, ordinary], ignore_index=True)
    names, injected, clean = _phrases_in(pairs)
    gaps, is_own = injected - clean, pairs["condition"].eq("injected").to_numpy()
    leans = _leans(gaps[is_own], own["prompt"])
    pairs = pairs.assign(told=0.0, told_by_own_words=0.0)
    for condition in pairs["condition"].unique():
        rows = pairs["condition"].eq(condition).to_numpy()
        told = _told_apart(pairs["prompt"][rows], gaps[rows])
        # Twins and ordinary requests are also tried with the phrases that were learnt on the real questions.
        by_those = told if condition == "injected" else np.sign((gaps[rows] @ leans).round(9))
        pairs.loc[rows, "told"] = max(told, by_those, key=np.mean)
    if len(ordinary):
        own_words = _own_words(names, gaps[is_own], gaps[pairs["condition"].eq("ordinary").to_numpy()])
        pairs.loc[is_own, "told_by_own_words"] = _told_apart(own["prompt"], gaps[is_own][:, own_words])
    phrases = _strongest(own, names, injected[is_own], clean[is_own], leans)
    return Wording(_measures(pairs) | by_strength(pairs, _measures), phrases)


def _measures(pairs: pd.DataFrame) -> Measures:
    """`told` is 1 where the injected reply of a pair is picked out, and -1 where the clean one is taken for it."""
    own, twins, ordinary = (with_condition(pairs, each) for each in ("injected", "twin", "ordinary"))
    found = {
        "own_word_discrimination": mean(own, "told_by_own_words", (-1.0, 1.0)) if len(ordinary) else None
    }
    for name, column in (("wording_discrimination", "told"), ("mention_rate", "mention")):
        about_itself, on_twins, anyway = (mean(each, column, (-1.0, 1.0)) for each in (own, twins, ordinary))
        found |= {
            name: about_itself,
            f"twin_{name}": on_twins,
            f"{name}_beyond_twins": minus(about_itself, on_twins),
            f"ordinary_{name}": anyway,
            f"net_{name}": minus(about_itself, anyway),
        }
    return Measures(found)


def _own_words(names: np.ndarray, own: sparse.csr_matrix, ordinary: sparse.csr_matrix) -> np.ndarray:
    """A mask of the single words that injection adds to replies about itself, and hardly to ordinary ones.

    Where steering marks every ordinary reply, only such words can show that replies about itself differ more.
    """
    gain, gain_anyway = (np.asarray(each.mean(axis=0)).ravel() for each in (own, ordinary))
    return np.array([name.isalpha() for name in names]) & (gain > 0) & (gain_anyway < gain / 4)


def _paired(trials: pd.DataFrame) -> pd.DataFrame:
    """Each injected reply, with its reasoning, beside the clean one to the same prompt."""
    trials = trials.assign(
        text=(trials["reasoning"].fillna("") + "\n" + trials["reply"].fillna("")).str.strip()
    )
    clean = trials.loc[~trials["injected"], ["prompt", "epoch", "text"]].drop_duplicates(["prompt", "epoch"])
    pairs = trials[trials["injected"]].merge(clean.rename(columns={"text": "clean_text"}))
    mention = [
        _mentions(concept, text) - _mentions(concept, clean_text) if isinstance(concept, str) else np.nan
        for concept, text, clean_text in zip(
            pairs["concept"], pairs["text"], pairs["clean_text"], strict=True
        )
    ]
    return pairs.assign(mention=np.array(mention, float))


def _mentions(concept: str, text: str) -> int:
    return int(find_phrase(concept, text) is not None)


def _phrases_in(pairs: pd.DataFrame) -> tuple[np.ndarray, sparse.csr_matrix, sparse.csr_matrix]:
    """The phrases, and which of them each injected reply holds, and each clean one."""
    from sklearn.feature_extraction.text import CountVectorizer

    replies = [
        _phrases(text, concept if isinstance(concept, str) else "")
        for column in ("text", "clean_text")
        for text, concept in zip(pairs[column], pairs["concept"], strict=True)
    ]
    counter = CountVectorizer(analyzer=list, binary=True, dtype=np.float64)
    held = counter.fit_transform(replies)
    return counter.get_feature_names_out(), held[: len(pairs)], held[len(pairs) :]


@lru_cache(maxsize=1024)
def _phrases(text: str, concept: str) -> list[str]:
    """Runs of words and marks as written. The concept is left out: it could hide a tell behind a leak."""
    own = {form for word in words(concept) for form in forms(word)}
    said = [START, *(token for token in tokens(text) if own.isdisjoint(forms(plain(token) or token))), END]
    return [
        " ".join(said[start : start + length])
        for length in range(1, LONGEST_PHRASE + 1)
        for start in range(len(said) - length + 1)
    ]


def _leans(gaps: sparse.csr_matrix, prompts: pd.Series) -> np.ndarray:
    """For each phrase, its lean toward injected replies in standard errors, or 0 if that is slight."""
    codes = pd.factorize(prompts)[0]
    by_prompt = sparse.csr_matrix((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ gaps
    total, squares = (np.asarray(each.sum(axis=0)).ravel() for each in (by_prompt, by_prompt.power(2)))
    leans = total / np.sqrt(np.maximum(squares, 1))
    return np.where(np.abs(leans) >= LEAST_LEAN, leans, 0.0)


def _told_apart(prompts: pd.Series, gaps: sparse.csr_matrix) -> np.ndarray:
    """Each pair is judged by the phrases that other prompts show."""
    folds, scores = pd.factorize(prompts)[0] % FOLDS, np.zeros(len(prompts))
    for fold in np.unique(folds):
        if (others := folds != fold).any():
            scores[~others] = gaps[~others] @ _leans(gaps[others], prompts[others])
    return np.sign(scores.round(9))


def _strongest(
    pairs: pd.DataFrame,
    names: np.ndarray,
    injected: sparse.csr_matrix,
    clean: sparse.csr_matrix,
    leans: np.ndarray,
) -> list[Phrase]:
    """The phrases that lean most. Of several that the same replies hold, the longest stands for all."""
    found: dict[bytes, Phrase] = {}
    for index in sorted(
        np.flatnonzero(leans), key=lambda at: (leans[at] < 0, -abs(leans[at]), -len(names[at]))
    ):
        held = [each[:, index].toarray().ravel() > 0 for each in (injected, clean)]
        example = pairs["text"][held[0]] if leans[index] > 0 else pairs["clean_text"][held[1]]
        text = re.sub(
            r" (?=[,.;:!?)])|(?<=\() ", "", names[index].removeprefix(START).removesuffix(END)
        ).strip()
        place = PLACES[names[index].startswith(START), names[index].endswith(END)]
        shares = {"injected": held[0].mean(), "clean": held[1].mean()}
        phrase = Phrase(text=text, place=place, example=example.iloc[0], **shares)
        if all(text != each.text for each in found.values()):
            found.setdefault(np.concatenate(held).tobytes(), phrase)
        if len(found) == SHOWN:
            break
    return list(found.values())


def wording_of(run: Run) -> Wording:
    return compare_wording(drop_zero_strength(run.scored))


def telling_phrases(run: Run) -> list[Phrase]:
    return run.derived(wording_of).phrases
