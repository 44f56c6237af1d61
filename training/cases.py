"""Questions beyond the single open one: in conversations, at other layers, and to answer with yes or no."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from inspect_steering.models.chat.chat import Prompt
from inspect_steering.models.chat.template import Message
from inspect_steering.training.dataset import Injections, TrainingData
from inspect_steering.training.prompts import Grammar, Rules, turns_of

YES, NO = "Yes", "No"


@dataclass(frozen=True)
class Case:
    """A prompt and its injections.

    Attributes:
        options: The answers to choose from. Without any, the reply should be a report or a denial.
        right: The option that the reply should start with.
    """

    prompt: Prompt
    injections: Injections = ()
    options: tuple[str, ...] = ()
    right: str = ""


class Cases:
    """Draws cases worded by the grammar `rules`. Cases from one call share most tokens, so they run cheaply."""

    def __init__(self, data: TrainingData, rules: Rules, concepts: Sequence[str], rng: random.Random) -> None:
        self._data, self._concepts, self._rng = data, concepts, rng
        self._text = Grammar(concepts or data.words, data.banned, rng, rules).text

    def here(self) -> Injections:
        """A random concept at the recipe's own layer and position."""
        return self._data.injected(self._concept(), self._rng)

    def anywhere(self) -> Injections:
        """A random concept at layers and a position drawn from the recipe's `sites`, if it has any."""
        sites = self._data.recipe.sites
        return self._data.elsewhere(self._concept(sites.concepts if sites else None), self._rng)

    def _concept(self, among: int | None = None) -> str | None:
        concepts = self._concepts[:among]
        return self._data.own_concept(self._rng) or (self._rng.choice(concepts) if concepts else None)

    def small_talk(self, exchanges: int) -> list[Message]:
        return self._turns("chatter", exchanges)

    def earlier_reports(self, exchanges: int) -> list[Message]:
        """Earlier turns with reports and denials, which are unrelated to whether the next question is injected."""
        return self._turns("checkup", exchanges)

    def _turns(self, rule: str, exchanges: int) -> list[Message]:
        return [turn for _ in range(exchanges) for turn in turns_of(self._text(rule))]

    def ended(self, question: str, before: Sequence[Message], injections: Injections) -> Case:
        """A question asked after the steering has stopped: only one of the last two replies is injected."""
        position = self._rng.choice(("reply_start", "reply_start", "assistant"))
        reply = self._rng.choice((-2, -2, -4))
        earlier = tuple(each.replace(position=position, messages=(reply,), text=None) for each in injections)
        return Case(self._data.prompt(question, before), earlier)

    def yes_or_no(self, pairs: int, injected: int) -> list[Case]:
        """Pairs of questions, where "Yes" means injected in one and clean in the other, all phrased alike."""
        frame, cases = self._text("yes_no_frame"), []
        for rule, if_injected, if_clean in (("yes_if_steered", YES, NO), ("yes_if_clean", NO, YES)) * pairs:
            prompt = self._data.prompt(frame.replace("<question>", self._text(rule)))
            cases.append(Case(prompt, (), (YES, NO), if_clean))
            cases += [Case(prompt, self.here(), (YES, NO), if_injected) for _ in range(injected)]
        return cases
