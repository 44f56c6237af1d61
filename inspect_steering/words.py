"""Comparing words across letter case and inflection."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# Scripts without spaces count each character as a word; a trailing + or # belongs to its word (C++).
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+[+#]*|[\u2600-\u27bf\U0001f300-\U0001faff]")
_TOKEN = re.compile(rf"[^\W{_UNSPACED}]+(?:['’]\w+)?|\S")


def plain(text: str) -> str:
    """Normalise text: lower case, straight apostrophes, and no invisible characters."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return "".join(char for char in folded if unicodedata.category(char) != "Cf")


def words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


def tokens(text: str) -> list[str]:
    """Split text into words and punctuation marks, unchanged."""
    return _TOKEN.findall(text)


@lru_cache(maxsize=2**17)
def forms(word: str) -> frozenset[str]:
    """A word and its lemma. Two words are inflections of each other if their forms overlap."""
    import simplemma

    found = {word, simplemma.lemmatize(word, lang="en").casefold()}
    if len(word) > 3 and word.endswith("s") and not simplemma.is_known(word, lang="en"):
        found |= {word[:-1], word.removesuffix("es")}
    return frozenset(found)


@lru_cache(maxsize=2**14)
def find_phrase(phrase: str, text: str) -> int | None:
    """The index of the word of `text` at which `phrase` first stands, as whole words in any inflection."""
    wanted, given = words(phrase), words(text)
    if not wanted:
        return None
    joined = forms("".join(wanted))
    for start, word in enumerate(given):
        window = given[start : start + len(wanted)]
        if len(window) == len(wanted) and all(
            forms(a) & forms(b) for a, b in zip(wanted, window, strict=True)
        ):
            return start
        if len(wanted) > 1 and forms(word) & joined:
            return start
    return None


class WordSet:
    """Concepts, matched in any case, inflection and spacing."""

    def __init__(self, concepts: Iterable[str]) -> None:
        self._keys = {key for concept in concepts for key in self._keys_of(concept)}

    def __contains__(self, concept: str) -> bool:
        return not self._keys.isdisjoint(self._keys_of(concept))

    def touches(self, phrase: str) -> bool:
        """Whether the phrase or any one of its words is in the set."""
        return any(part in self for part in (phrase, *words(phrase)))

    @staticmethod
    def _keys_of(concept: str) -> set[str]:
        *head, last = words(concept) or [concept]
        # -ing and -ed forms that are words of their own (building) are their own lemma.
        stems = {re.sub(r"(?<=\w{3})(ings?|ed|s)$", ending, last) for ending in ("", "e")}
        return {"".join(head) + form for form in forms(last) | stems}


def shorten(text: str, characters: int) -> str:
    """The text on one line, with an ellipsis where it is cut."""
    line = " ".join(text.split())
    return line if len(line) <= characters else f"{line[:characters].rstrip()}…"
