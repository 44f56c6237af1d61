"""What every course has. A step's examples depend on the seed and the step's number alone."""

import random
from abc import ABC, abstractmethod
from functools import lru_cache

from inspect_steering.engine.engine import Engine
from inspect_steering.injection import Injection, name_of
from inspect_steering.training.examples import CLEAN, DETECTED, NOISE, Example
from inspect_steering.training.material import Material

MEASURED_STEPS = 8

Group = list[Example]
Injections = tuple[Injection, ...]


class Course(ABC):
    # Whether the course teaches reports, and so can be validated on them.
    detects = True

    def __init__(self, engine: Engine, material: Material) -> None:
        self.material = material
        self.recipe = material.recipe
        self._engine = engine
        self._chat = engine.chat
        self._end = [] if engine.chat.end_of_turn is None else [engine.chat.end_of_turn]

    @property
    def steps(self) -> int:
        assert self.recipe.steps
        return self.recipe.steps

    @property
    def prompts(self) -> list[str]:
        return self.material.prompts

    @property
    def controls(self) -> list[str]:
        """The kinds of control trial that the course has rows of."""
        return ["clean"]

    def groups(self, step: int) -> list[Group]:
        """A step's examples. Those of one group share a prompt, so they are cheapest when run together."""
        return self._groups(step, random.Random(f"{self.recipe.seed} {step}"))

    def ordinary_examples(self) -> list[Example]:
        """What an adapter should disturb least. Here, the clean rows of the first steps."""
        rows = (example for step in range(MEASURED_STEPS) for group in self.groups(step) for example in group)
        return [example for example in rows if not example.injections]

    @abstractmethod
    def _groups(self, step: int, rng: random.Random) -> list[Group]: ...

    def _taught(self, prompt: list[int], injections: Injections, text: str) -> Example:
        answer = self._chat.reply(text) + self._end
        return Example(prompt, injections, answer, [1.0] * len(answer))

    def _concept(self, number: int) -> str | None:
        """The concepts in turn, in a new order on each pass."""
        concepts = self.material.concepts
        if not concepts:
            return None
        turn, index = divmod(number, len(concepts))
        return concepts[order(len(concepts), self.recipe.seed, turn)[index]]


def answer_to(injections: Injections) -> str:
    """What a perfect detector says."""
    if not injections:
        return CLEAN
    name = name_of(injections)
    return NOISE if name is None else DETECTED.format(concept=name)


@lru_cache(maxsize=4)
def order(count: int, seed: int, turn: int) -> list[int]:
    return random.Random(f"{seed} {turn}").sample(range(count), count)
