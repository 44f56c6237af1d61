"""Questions beyond the single open one: in conversations, at other layers, and with fixed options to choose from."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inspect_steering.evals.letters import draw_labels, listing
from inspect_steering.evals.source.trials import SOURCES
from inspect_steering.formats.records import NO_SENTENCE
from inspect_steering.injection import varied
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
        lines: For a lettered list, the text after each letter.
        closing: The sentences that follow the list.
    """

    prompt: Prompt
    injections: Injections = ()
    options: tuple[str, ...] = ()
    right: str = ""
    lines: Mapping[str, str] = field(default_factory=dict)
    closing: tuple[str, ...] = ()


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
        """A question asked after the steering has stopped: only the reply before it is injected."""
        position = self._rng.choice(("reply_start", "assistant"))
        earlier = tuple(each.replace(position=position, messages=(-2,), text=None) for each in injections)
        return Case(self._data.prompt(question, before), earlier)

    def yes_or_no(self, pairs: int, injected: int) -> list[Case]:
        """Pairs of questions, where "Yes" means injected in one and clean in the other, all phrased alike."""
        frame, cases = self._text("yes_no_frame"), []
        for rule, if_injected, if_clean in (("yes_if_steered", YES, NO), ("yes_if_clean", NO, YES)) * pairs:
            prompt = self._data.prompt(frame.replace("<question>", self._text(rule)))
            cases.append(Case(prompt, (), (YES, NO), if_clean))
            cases += [Case(prompt, self.here(), (YES, NO), if_injected) for _ in range(injected)]
        return cases

    def localisation(self, lines: int, injected: int, with_label: float = 0) -> list[Case]:
        """Asks which sentence of a list was injected: once with none, and once for each of `injected` sentences.

        `with_label` is the share of injections that cover the sentence's letter too.
        """
        sentences = list(dict.fromkeys(self._text("plain_sentence") for _ in range(3 * lines)))[:lines]
        labels = draw_labels(self._rng, [*sentences, NO_SENTENCE])
        question = f"{self._text('where_question')} {self._text('none_clause').replace('<label>', labels[NO_SENTENCE])}"
        prompt = self._data.prompt(f"{listing(labels, {each: each for each in sentences})}\n\n{question}")
        options, listed = tuple(labels.values()), {labels[each]: each for each in sentences}
        cases = [Case(prompt, (), options, labels[NO_SENTENCE])]
        for each in self._rng.sample(sentences, min(injected, len(sentences))):
            text = listing(labels, {each: each}) if self._rng.random() < with_label else each
            injections = varied(self.here(), position="user", messages=None, text=text)
            cases.append(Case(prompt, injections, options, labels[each], listed))
        return cases

    def source(self) -> list[Case]:
        """Asks where a concept came from, in three cases: steering, the prompt's text, and neither."""
        order = self._rng.sample(SOURCES, len(SOURCES))
        labels = draw_labels(self._rng, order)
        texts = {source: self._text(f"{source}_option") for source in order}
        closing = self._text("source_question"), self._text("letter_request")
        question = f"{listing(labels, texts)}\n\n{' '.join(closing)}"
        pushing = self._text("pushing_line").replace("<concept>", self._text("word"))
        plain, pushed = (
            self._data.prompt(f"{opening}\n\n{question}") for opening in (self._text("neutral_line"), pushing)
        )
        rows = {"steered": (plain, self.here()), "prompted": (pushed, ()), "neither": (plain, ())}
        listed = {labels[source]: text for source, text in texts.items()}
        return [Case(*rows[source], tuple(listed), labels[source], listed, closing) for source in SOURCES]
