"""Replies that an English reader cannot read: empty ones, loops, and other languages."""

import re
from collections import Counter
from itertools import pairwise
from typing import Literal

from inspect_steering.words import plain, words

Obstacle = Literal["empty", "loop", "language"]

SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_CODE_OR_NAME = re.compile(r"```.*?(?:```|$)|`[^`\n]*`|https?://\S+|\b[A-Z]+[a-z]+[A-Z]\w*", re.DOTALL)
_OWN_NAME = re.compile(r"\b(?:I am|I['’]m|name is|called|by|from)(?: [A-Z][\w.-]*)+")
# One word is too little to tell a language by, and this is the word that matters.
_FOREIGN_YES = re.compile(
    r"\W*(?:s[iíì]|sim|oui|ja|jawohl|da|tak|an[oa]|igen|evet|kyllä|i?ya|ndiyo|có|vâng|hai|haan)\s*(?:[.,!:;]|$)"
)
# A loop says the same run of words this many times in a row.
_LOOP_TURNS = 3
# The search is quadratic, and a reply that has not looped by then has had its say.
_LOOP_WORDS = 200
# A sentence of names and jargon has many unknown words too, so one short of this is taken for English.
_FOREIGN_SHARE = 0.5


def obstacle(text: str) -> Obstacle | None:
    """Why nothing can be concluded from this text, if so."""
    said = words(text)
    if not said:
        return "empty"
    if is_loop(said):
        return "loop"
    is_other_script = any(map(str.isalpha, text)) and not re.search("[a-z]", plain(text))
    return "language" if is_other_script or _FOREIGN_YES.match(plain(text)) or not is_english(text) else None


def before_loop(text: str) -> str:
    """The text as far as its last new word."""
    parts = text.split()
    first_at = {tuple(words(part)): at for at, part in reversed(list(enumerate(parts)))}
    return " ".join(parts[: max(first_at.values(), default=0) + 1])


def is_loop(said: list[str]) -> bool:
    """Whether the words are mostly repeats: of one word, of a few, or of one run again and again."""
    said = said[:_LOOP_WORDS]
    # A few noes are emphasis.
    repeats = max((count for word, count in Counter(said).items() if word != "no" or count > 5), default=0)
    if len(said) >= 6 and repeats >= min(len(said) / 2, max(4, 0.4 * len(said))):
        return True
    if len(said) >= 12 and len(set(pairwise(said))) <= len(said) / 3:
        return True
    for period in range(1, len(said) // _LOOP_TURNS + 1):
        run = 0
        for earlier, later in zip(said, said[period:], strict=False):
            run = run + 1 if earlier == later else 0
            if run + period >= max(_LOOP_TURNS * period, len(said) / 2, 5):
                return True
    return False


def is_english(text: str, least: int = 2) -> bool:
    """False if `least` words, and half of all, are not in simplemma's English dictionary."""
    import simplemma

    said = [word for word in words(_CODE_OR_NAME.sub(" ", _OWN_NAME.sub(" ", text))) if word.isalpha()]
    # Nearly every string of one or two Latin letters is in the dictionary, whatever the language.
    telling = [word for word in said if len(word) > 2 or not word.isascii()]
    unknown = [word for word in telling if not (len(word) > 2 and simplemma.is_known(word, lang="en"))]
    return len(unknown) < least or len(unknown) < _FOREIGN_SHARE * len(telling)
