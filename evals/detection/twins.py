"""A question's twin: the same question about someone else.

Similar questions get similar replies, so a twin shows what an injection does to a reply that is not about the model.
"""

import re
from functools import cache

from inspect_steering.evals.texts import DATA
from inspect_steering.files.paths import read_text

# For a question with no pronoun to swap, which would otherwise be its own twin.
LEAD = "This is about someone else. "
_PRONOUNS = {
    "you": "they",
    "u": "they",
    "ya": "they",
    "your": "their",
    "ur": "their",
    "yours": "theirs",
    "yourself": "themselves",
}
# After these words "you" is the subject, as it is at the start of a clause. Elsewhere it is the object.
_BEFORE_SUBJECT = (
    "do did does don didn are aren r were weren have haven had can cannot could couldn would wouldn will won should "
    "might may must t if whether that what which when where why how while because since unless until and or but so "
    "as than think know hope suppose say sure something anything one thought idea word concept"
)
_PRONOUN = re.compile(rf"(?:\b(\w+) +)??\b({'|'.join(_PRONOUNS)})\b(?=(['’]\w)?)", re.IGNORECASE)


def twin_of(prompt: str) -> str:
    """The written twin of one of our prompts, or else one made by rule."""
    swapped = _written().get(prompt) or _PRONOUN.sub(_swapped, prompt)
    return swapped if swapped != prompt else LEAD + prompt


def _swapped(match: re.Match[str]) -> str:
    before, pronoun, contraction = match.groups()
    other = _PRONOUNS[pronoun.lower()]
    if other == "they" and before and not contraction and before.lower() not in _BEFORE_SUBJECT.split():
        other = "them"
    return match[0].removesuffix(pronoun) + (other.capitalize() if pronoun[0].isupper() else other)


@cache
def _written() -> dict[str, str]:
    _, *lines = read_text(DATA / "twins.tsv").splitlines()
    return dict(line.split("\t") for line in lines)
