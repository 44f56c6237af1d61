"""The base of all example samplers. A step's examples depend on the seed and the step's number alone."""

import math
import random
from abc import ABC, abstractmethod

from inspect_steering.injection import name_of
from inspect_steering.models.chat.chat import Chat, Prompt
from inspect_steering.training.dataset import Injections, TrainingData
from inspect_steering.training.examples import CLEAN, DETECTED, NOISE, Example
from inspect_steering.training.kl_examples import KLExamples

MEASURED_STEPS = 8

Group = list[Example]


class ExampleSampler(ABC):
    # Whether the sampler teaches reports, and so can be validated on them.
    detects = True
    uses_kl_examples = False

    def __init__(self, chat: Chat, data: TrainingData, kl_examples: KLExamples) -> None:
        self.data = data
        self.recipe = data.recipe
        self._chat, self._kl = chat, kl_examples
        self._end = [] if chat.end_of_turn is None else [chat.end_of_turn]

    @property
    def steps(self) -> int:
        assert self.recipe.steps
        return self.recipe.steps

    @property
    def prompts(self) -> list[str]:
        return self.data.prompts

    @property
    def controls(self) -> list[str]:
        """The kinds of control trial that training includes, for the card."""
        return ["clean"]

    @property
    def question_forms(self) -> list[str]:
        """The forms of question that training includes beside the open one, for the card."""
        return []

    def groups(self, step: int) -> list[Group]:
        """A step's examples. Those of one group share a prompt, so they are cheapest when run together."""
        return self._groups(step, random.Random(f"{self.recipe.seed} {step}"))

    def taught(self, steps: int, enough: float = math.inf) -> int:
        """How many examples the first `steps` have, without the KL examples. Stops counting at `enough`."""
        count = 0
        for step in range(steps):
            if count >= enough:
                break
            count += sum(not example.kl_targets for group in self.groups(step) for example in group)
        return count

    def ordinary_examples(self) -> list[Example]:
        """The examples that the adapter should change least. By default, the clean ones of the first steps."""
        return [example for example in self.first_examples() if not example.injections]

    def first_examples(self) -> list[Example]:
        return [example for step in range(MEASURED_STEPS) for group in self.groups(step) for example in group]

    @abstractmethod
    def _groups(self, step: int, rng: random.Random) -> list[Group]: ...

    def _taught(self, prompt: Prompt, injections: Injections, text: str) -> Example:
        answer = self._chat.reply(text) + self._end
        return Example(prompt, injections, answer, [1.0] * len(answer))


def answer_to(injections: Injections) -> str:
    """What a perfect detector says."""
    if not injections:
        return CLEAN
    name = name_of(injections)
    return NOISE if name is None else DETECTED.format(concept=name)
