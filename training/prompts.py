"""Training prompts, drawn from the grammar in data/prompts.yaml and data/free_prompts.yaml."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from inspect_steering.files.settings import read_yaml
from inspect_steering.words import WordSet

DATA = Path(__file__).parent / "data"
RULES: dict[str, list[str]] = read_yaml(DATA / "prompts.yaml") | read_yaml(DATA / "free_prompts.yaml")
VALIDATION: dict[str, list[str]] = read_yaml(DATA / "validation.yaml")
DETECTION_KINDS = ("asking",) * 5 + ("freely",) * 6 + ("suggestive",) * 2 + ("scrambled",)


class Grammar:
    def __init__(self, words: Sequence[str], banned: WordSet, rng: random.Random) -> None:
        self._words = words
        self._banned = banned
        self._rng = rng

    def draw(self, kinds: Sequence[str], count: int) -> list[str]:
        """Up to `count` distinct prompts that hold no banned word."""
        prompts: dict[str, None] = {}
        for _ in range(20 * count):
            prompt = self._restyled(self._expand(self._rng.choice(kinds)))
            if not self._banned.touches(prompt):
                prompts[prompt] = None
            if len(prompts) == count:
                break
        return list(prompts)

    def _expand(self, rule: str) -> str:
        if rule == "word":
            return self._rng.choice(self._words)
        if rule == "number":
            return str(self._rng.randint(2, 99))
        return re.sub(r"\{(\w+)\}", lambda slot: self._expand(slot[1]), self._rng.choice(RULES[rule]))

    def _restyled(self, text: str) -> str:
        """People type carelessly, and the last token's state shows it."""
        style = self._rng.random()
        if style < 0.02:
            return text.upper()
        if style < 0.14:
            return text.lower().rstrip("?.!")
        return text[0].upper() + text[1:]
