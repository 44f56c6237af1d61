"""Noticing that a reply has begun to loop, so that no more tokens are spent on it."""

import re
from collections import Counter, deque

# A reply loops once this many tokens in a row each end a phrase that it has already written twice.
LOOP_TOKENS = 24
PHRASE_TOKENS = 4
_NUMBER = re.compile(r"\d+")


class LoopWatch:
    """Detects a loop in one reply. A passage that is quoted or repeated once does not count."""

    def __init__(self) -> None:
        self._phrase: deque[str] = deque(maxlen=PHRASE_TOKENS)
        self._times_written: Counter[tuple[str, ...]] = Counter()
        self._stale_tokens = 0

    def loops_with(self, token_text: str) -> bool:
        # All numbers count as one, since a looping list still counts its items up.
        self._phrase.append(_NUMBER.sub("0", token_text))
        phrase = tuple(self._phrase)
        self._stale_tokens = self._stale_tokens + 1 if self._times_written[phrase] >= 2 else 0
        self._times_written[phrase] += 1
        return self._stale_tokens >= LOOP_TOKENS
