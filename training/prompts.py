"""Training and validation prompts, drawn from the grammars in data/."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from inspect_steering.files.paths import read_text
from inspect_steering.files.settings import read_yaml
from inspect_steering.models.chat.template import Message
from inspect_steering.words import WordSet

DATA = Path(__file__).parent / "data"
Rules = dict[str, list[str]]


def _read_rules(*names: str) -> Rules:
    return {rule: entries for name in names for rule, entries in read_yaml(DATA / f"{name}.yaml").items()}


RULES = _read_rules("prompts", "free_prompts", "conversations", "yes_or_no", "free_text") | {
    path.stem: read_text(path).splitlines() for path in DATA.glob("*.txt")
}
VALIDATION = _read_rules("validation", "validation_rules")
DETECTION_KINDS = ("asking",) * 5 + ("freely",) * 6 + ("suggestive",) * 2 + ("scrambled",)
FREE_DETECTION_KINDS = DETECTION_KINDS + ("free_asking",) * 7


class Grammar:
    def __init__(
        self, words: Sequence[str], banned: WordSet, rng: random.Random, rules: Rules = RULES
    ) -> None:
        self._rules = rules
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

    def text(self, rule: str) -> str:
        """Expand a rule, trying up to 50 times to avoid banned words."""
        for _ in range(50):
            if not self._banned.touches(text := self._expand(rule)):
                break
        return text

    def _expand(self, rule: str) -> str:
        if rule == "word":
            return self._rng.choice(self._words)
        if rule == "number":
            return str(self._rng.randint(2, 99))
        return re.sub(r"\{(\w+)\}", lambda slot: self._expand(slot[1]), self._rng.choice(self._rules[rule]))

    def _restyled(self, text: str) -> str:
        """Vary case and punctuation as people do, since both change the state at the last token."""
        style = self._rng.random()
        if style < 0.02:
            return text.upper()
        if style < 0.14:
            return text.lower().rstrip("?.!")
        return text[0].upper() + text[1:]


def turns_of(exchange: str) -> list[Message]:
    asked, _, answered = exchange.partition(" // ")
    return [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
