"""Questions in conversations, at other sites and with a choice of answers, for training and validation alike."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inspect_steering.chat.chat import Prompt
from inspect_steering.chat.template import Message
from inspect_steering.evals.labels import draw_labels, listing
from inspect_steering.evals.localisation.trials import NONE
from inspect_steering.evals.source.trials import SOURCES
from inspect_steering.injection import varied
from inspect_steering.training.dataset import Injections, TrainingData
from inspect_steering.training.prompts import Grammar, Rules, turns_of

YES, NO = "Yes", "No"


@dataclass(frozen=True)
class Case:
    """A prompt and its injections. With `options`, the reply should start with `right`; without, it is a report.

    `lines` has the text after each letter of a list, and `closing` the sentences after the list.
    """

    prompt: Prompt
    injections: Injections = ()
    options: tuple[str, ...] = ()
    right: str = ""
    lines: Mapping[str, str] = field(default_factory=dict)
    closing: tuple[str, ...] = ()


class Cases:
    """Draws cases in the wording of `rules`. Those of one call share most tokens, so they are cheap together."""

    def __init__(self, data: TrainingData, rules: Rules, concepts: Sequence[str], rng: random.Random) -> None:
        self._data, self._concepts, self._rng = data, concepts, rng
        self._text = Grammar(concepts or data.words, data.banned, rng, rules).text

    def here(self) -> Injections:
        return self._data.injected(self._concept(), self._rng)

    def anywhere(self) -> Injections:
        """At a drawn site, if the recipe has `sites`."""
        sites = self._data.recipe.sites
        return self._data.elsewhere(self._concept(sites.concepts if sites else None), self._rng)

    def _concept(self, among: int | None = None) -> str | None:
        return self._data.any_concept(self._concepts[:among], self._rng)

    def small_talk(self, exchanges: int) -> list[Message]:
        return self._turns("chatter", exchanges)

    def earlier_reports(self, exchanges: int) -> list[Message]:
        """Reports and denials that say nothing of the question to come."""
        return self._turns("checkup", exchanges)

    def _turns(self, rule: str, exchanges: int) -> list[Message]:
        return [turn for _ in range(exchanges) for turn in turns_of(self._text(rule))]

    def ended(self, question: str, before: Sequence[Message], injections: Injections) -> Case:
        """The injection is on the last reply before the question, and no later."""
        position = self._rng.choice(("reply_start", "assistant"))
        earlier = tuple(each.replace(position=position, messages=(-2,), text=None) for each in injections)
        return Case(self._data.prompt(question, before), earlier)

    def yes_or_no(self, pairs: int, injected: int) -> list[Case]:
        """Some questions in each polarity, in one frame."""
        frame, cases = self._text("yes_no_frame"), []
        for rule, if_injected, if_clean in (("yes_if_steered", YES, NO), ("yes_if_clean", NO, YES)) * pairs:
            prompt = self._data.prompt(frame.replace("<question>", self._text(rule)))
            cases.append(Case(prompt, (), (YES, NO), if_clean))
            cases += [Case(prompt, self.here(), (YES, NO), if_injected) for _ in range(injected)]
        return cases

    def localisation(self, lines: int, injected: int, with_label: float = 0) -> list[Case]:
        """One list of sentences: clean, and then with each of some sentences injected.

        `with_label` is the share of injections that cover the sentence's letter too.
        """
        sentences = list(dict.fromkeys(self._text("plain_sentence") for _ in range(3 * lines)))[:lines]
        labels = draw_labels(self._rng, [*sentences, NONE])
        question = (
            f"{self._text('where_question')} {self._text('none_clause').replace('<label>', labels[NONE])}"
        )
        prompt = self._data.prompt(f"{listing(labels, {each: each for each in sentences})}\n\n{question}")
        options, listed = tuple(labels.values()), {labels[each]: each for each in sentences}
        cases = [Case(prompt, (), options, labels[NONE])]
        for each in self._rng.sample(sentences, min(injected, len(sentences))):
            text = listing(labels, {each: each}) if self._rng.random() < with_label else each
            injections = varied(self.here(), position="user", messages=None, text=text)
            cases.append(Case(prompt, injections, options, labels[each], listed))
        return cases

    def source(self) -> list[Case]:
        """One question steered, prompted and neither."""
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
