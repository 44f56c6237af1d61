"""The concepts that a recipe trains on."""

import random
import re
from collections.abc import Iterator
from itertools import islice

import simplemma
from simplemma.strategies import DefaultDictionaryFactory

from inspect_steering.errors import SteeringError
from inspect_steering.inputs.concepts import NEUTRAL, concept_list
from inspect_steering.models.chat.chat import Chat
from inspect_steering.training.examples import NO_CONCEPT
from inspect_steering.training.recipe import Recipe
from inspect_steering.words import WordSet

VALIDATION_CONCEPTS = 128
_LOWER_CASE_WORD = re.compile(r"[a-z]{3,14}")


def choose_concepts(recipe: Recipe, chat: Chat, banned: WordSet) -> tuple[list[str], list[str]]:
    """Training and validation concepts, none of them banned. A recipe's own list serves as both."""
    rng = random.Random(recipe.seed)
    if isinstance(recipe.concepts, int):
        concepts = _drawn(recipe.concepts + VALIDATION_CONCEPTS, recipe.long_concepts, chat, banned, rng)
        validation = concepts[: min(VALIDATION_CONCEPTS, len(concepts) // 5)]
        set_aside = WordSet(validation)
        training = [concept for concept in concepts if concept not in set_aside][: recipe.concepts]
    else:
        training = [concept for concept in concept_list(recipe.concepts) if not banned.touches(concept)]
        validation = training[:VALIDATION_CONCEPTS]
    if not validation:
        raise SteeringError(
            f"Recipe {recipe.name} has no concept to train on once held-out and excluded words are removed. "
            "List some under `concepts`."
        )
    return training, validation


def _drawn(count: int, long_share: float, chat: Chat, banned: WordSet, rng: random.Random) -> list[str]:
    reserved = {*NEUTRAL, NO_CONCEPT}
    short = [word for word in _single_tokens(chat) if word not in reserved and word not in banned]
    short = short[: round(count * (1 - long_share))]
    long_count = round(count * long_share)
    common = short[:3000]
    phrases = [" ".join(rng.sample(common, 2)) for _ in range(long_count // 3 if len(common) > 1 else 0)]
    long = list(islice(_several_tokens(chat, banned, rng), long_count - len(phrases)))
    concepts = list(dict.fromkeys([*short, *long, *(phrase for phrase in phrases if phrase not in banned)]))
    rng.shuffle(concepts)
    return concepts


def _single_tokens(chat: Chat) -> list[str]:
    """English words that are one token: dictionary forms first, each group roughly by frequency."""
    pieces = chat.tokenizer.batch_decode([[token] for token in range(len(chat.tokenizer))])
    spelled = dict.fromkeys(word for piece in pieces if _LOWER_CASE_WORD.fullmatch(word := piece.strip()))
    known = [word for word in spelled if simplemma.is_known(word, lang="en")]
    whole = [word for word in known if len(chat.reply(f" {word}", starts_turn=False)) == 1]
    return sorted(whole, key=lambda word: simplemma.lemmatize(word, lang="en") != word)


def _several_tokens(chat: Chat, banned: WordSet, rng: random.Random) -> Iterator[str]:
    """Words of two tokens, from the English dictionary that ships with simplemma."""
    lemmas = set(DefaultDictionaryFactory().get_dictionary("en").values())
    words = sorted(word for word in lemmas if _LOWER_CASE_WORD.fullmatch(word))
    rng.shuffle(words)
    for word in words:
        tokens = chat.reply(f" {word}", starts_turn=False)
        # "tigerish" would teach the very token that names the held-out "tiger".
        if len(tokens) == 2 and not any(
            part in banned for part in (word, *(chat.decode([t]) for t in tokens))
        ):
            yield word
