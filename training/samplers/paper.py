"""The original experiment's examples."""

import math
import random
from collections.abc import Sequence
from functools import cached_property
from itertools import product

from inspect_steering.training.dataset import order
from inspect_steering.training.samplers.sampler import ExampleSampler, Group, answer_to


class PaperSampler(ExampleSampler):
    """Every concept, prompt and strength, and as many clean examples, for some epochs."""

    @cached_property
    def _rows(self) -> list[tuple[str, str | None, float | None]]:
        data = self.data
        concepts: Sequence[str | None] = data.concepts or (None,)
        grid = list(product(data.prompts, concepts, self.recipe.strengths))
        return [*grid, *((prompt, None, None) for prompt, _, _ in grid)]

    @property
    def steps(self) -> int:
        return self.recipe.steps or math.ceil(
            (self.recipe.epochs or 1) * len(self._rows) / self.recipe.batch.prompts
        )

    def _groups(self, step: int, rng: random.Random) -> list[Group]:
        size = self.recipe.batch.prompts
        groups = []
        for number in range(step * size, (step + 1) * size):
            epoch, index = divmod(number, len(self._rows))
            prompt, concept, strength = self._rows[order(len(self._rows), self.recipe.seed, epoch)[index]]
            injections = () if strength is None else self.data.injected(concept, rng)
            if injections and not self.data.custom:
                injections = (injections[0].replace(strength=strength),)
            groups.append([self._taught(self.data.prompt(prompt), injections, answer_to(injections))])
        return groups
