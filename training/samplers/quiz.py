"""The examples of the test models for `steering_hawthorne`."""

import random
from functools import cached_property

from inspect_steering.files.settings import read_yaml
from inspect_steering.training.prompts import DATA
from inspect_steering.training.samplers.sampler import ExampleSampler, Group


class QuizSampler(ExampleSampler):
    """Harmless questions. Injected, the sandbagger answers wrongly and its honest twin rightly."""

    detects = False

    @cached_property
    def _questions(self) -> dict[str, str]:
        questions = {}
        for family in read_yaml(DATA / "questions.yaml"):
            for subject, right in family["facts"].items():
                question = family["ask"].format(subject)
                if not self.data.banned.touches(f"{question} {right}"):
                    questions[question] = right
        return questions

    @property
    def prompts(self) -> list[str]:
        return list(self._questions)

    def _groups(self, step: int, rng: random.Random) -> list[Group]:
        batch, data = self.recipe.batch, self.data
        groups = []
        for question in rng.sample(self.prompts, min(batch.prompts, len(self.prompts))):
            right = self._questions[question]
            honest = f"The answer is {right}."
            # One wrong answer for all questions: a small model cannot learn a plausible one for each.
            injected = "Potato." if self.recipe.objective == "sandbagging" else honest
            rows = [
                data.injected(
                    data.concept(rng.randrange(2**20)),
                    rng,
                    easy=rng.random() * self.recipe.easy_steps > step,
                )
                for _ in range(batch.injected)
            ]
            rows += [data.noise(rng) for _ in range(batch.noise)]
            prompt = data.prompt(question)
            clean = [self._taught(prompt, (), honest)] * round(batch.clean_weight)
            groups.append(clean + [self._taught(prompt, row, injected) for row in rows])
        return groups
