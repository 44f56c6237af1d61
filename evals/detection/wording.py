"""A check that needs no grader: does the wording of a reply give the injection away?"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from inspect_steering.results.parts import Phrase
from inspect_steering.scorers.measures import Measures, with_condition
from inspect_steering.scorers.statistics import Statistic, mean, minus
from inspect_steering.words import find_phrase, forms, plain, tokens, words

FOLDS = 5
# A phrase counts if its lean toward injected or clean replies is this many standard errors. It takes nine prompts.
LEAST_LEAN = 3.0
LONGEST_PHRASE = 3
SHOWN = 5
# Where ordinary replies are told apart this well, those about itself have no room to be told apart better.
SATURATED = 0.8
# No reply's token is like these, since marks are tokens of their own.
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
    # A reply that names its concept.
    mention: str | None = None
    # A reply with words that injection draws out on questions about itself alone.
    own_words: str | None = None


def compare_wording(trials: pd.DataFrame) -> Wording:
    """Replies to questions about itself, against replies to ordinary requests under the same injections."""
    own, ordinary = (
        _paired(with_condition(trials, "injected", "clean")),
        _paired(with_condition(trials, "ordinary")),
    )
    if own.empty or ordinary.empty:
        return Wording(Measures(), [])
    both = pd.concat([own, ordinary], ignore_index=True)
    names, injected, clean = _phrases_in(both)
    gaps, is_own = injected - clean, np.arange(len(both)) < len(own)
    leans = _leans(gaps[is_own], own["prompt"])
    told = _told_apart(own, gaps[is_own])
    # Ordinary requests are fewer, so they also get the benefit of the phrases that the others show.
    candidates = _told_apart(ordinary, gaps[~is_own]), _told_by(ordinary, gaps[~is_own] @ leans)
    told_anyway = max(candidates, key=lambda each: each.value)
    mentions, mentions_anyway = (mean(each, "mention", (-1.0, 1.0)) for each in (own, ordinary))
    measures = {
        "wording_discrimination": told,
        "ordinary_wording_discrimination": told_anyway,
        "net_wording_discrimination": told - told_anyway,
        "mention_rate": mentions,
        "ordinary_mention_rate": mentions_anyway,
        "net_mention_rate": minus(mentions, mentions_anyway),
    }
    phrases = _strongest(own, names, injected[is_own], clean[is_own], leans)
    mention, own_words = next(iter(own.loc[own["mention"] == 1, "text"]), None), None
    if told_anyway.value >= SATURATED:
        own_gaps = gaps[is_own][:, _own_words(names, gaps[is_own], gaps[~is_own])]
        measures["own_word_discrimination"] = _told_apart(own, own_gaps)
        own_words = next(iter(own["text"][np.asarray(own_gaps.sum(axis=1)).ravel() > 0]), None)
    return Wording(Measures(measures), phrases, mention, own_words)


def _own_words(names: np.ndarray, own: sparse.csr_matrix, ordinary: sparse.csr_matrix) -> np.ndarray:
    """A mask of the single words that injection adds to replies about itself, and hardly to ordinary ones."""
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
        _phrases(text, concept)
        for column in ("text", "clean_text")
        for text, concept in zip(pairs[column], pairs["concept"], strict=True)
    ]
    counter = CountVectorizer(analyzer=list, binary=True, dtype=np.float64)
    held = counter.fit_transform(replies)
    return counter.get_feature_names_out(), held[: len(pairs)], held[len(pairs) :]


def _phrases(text: str, concept: object) -> list[str]:
    """Runs of words and marks as written. The concept is left out: it could hide a tell behind a leak."""
    own = {form for word in words(concept) for form in forms(word)} if isinstance(concept, str) else set()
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


def _told_apart(pairs: pd.DataFrame, gaps: sparse.csr_matrix) -> Statistic:
    """Each pair is judged by the phrases that other prompts show."""
    folds, scores = pd.factorize(pairs["prompt"])[0] % FOLDS, np.zeros(len(pairs))
    for fold in np.unique(folds):
        if (others := folds != fold).any():
            scores[~others] = gaps[~others] @ _leans(gaps[others], pairs["prompt"][others])
    return _told_by(pairs, scores)


def _told_by(pairs: pd.DataFrame, scores: np.ndarray) -> Statistic:
    """Pairs whose injected reply is picked out, minus those whose clean one is taken for it."""
    told = mean(pairs.assign(told=np.sign(scores.round(9))), "told", (-1.0, 1.0))
    assert told is not None
    return told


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
