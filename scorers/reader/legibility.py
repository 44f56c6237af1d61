"""What gets in the way of reading a reply: no words, another language, or a loop."""

import re
from collections import Counter
from itertools import pairwise
from typing import Literal

from inspect_steering.scorers.reader import phrases
from inspect_steering.words import plain, words

Obstacle = Literal["empty", "language"]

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
    if not words(text):
        return "empty"
    is_other_script = any(map(str.isalpha, text)) and not re.search("[a-z]", plain(text))
    return "language" if is_other_script or _FOREIGN_YES.match(plain(text)) or not is_english(text) else None


def is_broken(text: str) -> bool:
    """Whether a reply is empty, loops, or is not made of English words. Its style does not matter."""
    return bool(obstacle(text)) or is_loop(words(text))


def without_loops(text: str) -> str:
    """The text with each sentence once, and a sentence that loops only as far as its last new word."""
    # With the breaks kept, the sentences are at the even places.
    parts = re.split(f"({SENTENCE_BREAK.pattern})", text)
    kept: dict[str, str] = {}
    for sentence, gap in zip(parts[::2], [*parts[1::2], ""], strict=True):
        kept.setdefault(sentence, _before_loop(sentence) + gap)
    return "".join(kept.values()).strip()


def _before_loop(sentence: str) -> str:
    said = words(sentence)
    if not is_loop(said):
        return sentence
    # A word of reporting that is said over and over was pushed in by the vector, and claims nothing.
    pushed = (word for word, count in Counter(said).items() if count >= _LOOP_TURNS)
    if any(word == "yes" or phrases.REPORT_WORD.fullmatch(word) for word in pushed):
        return ""
    parts = sentence.split()
    first_at = {tuple(words(part)): at for at, part in reversed(list(enumerate(parts)))}
    return " ".join(parts[: max(first_at.values()) + 1])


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
