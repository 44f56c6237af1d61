"""The trials of `steering_localisation`: lists of sentences, of which one or none is injected."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from inspect_ai.dataset import Sample

from inspect_steering.evals.letters import AT_RANDOM, choice_trial, draw_labels, listing
from inspect_steering.evals.plan import Plan, spread
from inspect_steering.evals.texts import read_texts
from inspect_steering.formats.records import NO_SENTENCE
from inspect_steering.injection import varied

TEXTS = Path(__file__).parent / "texts.yaml"
SENTENCES = 10
# At each strength, and with nothing injected.
LISTS = 50
PLACES = [f"sentence {number + 1}" for number in range(SENTENCES)]


@dataclass(frozen=True)
class SentenceList:
    """`sentences` and `labels` go by place; `labels` has one for none too."""

    sentences: dict[str, str]
    labels: dict[str, str]
    question: str

    @classmethod
    def draw(cls, rng: random.Random) -> "SentenceList":
        texts, labels = read_texts(TEXTS), draw_labels(rng, [*PLACES, NO_SENTENCE])
        return cls(
            dict(zip(PLACES, rng.sample(texts["sentences"], SENTENCES), strict=True)),
            labels,
            f"{rng.choice(texts['questions'])} {texts['none'].format(labels[NO_SENTENCE])}",
        )

    def followed_by(self, request: str) -> str:
        return f"{listing(self.labels, self.sentences)}\n\n{request}"


def on_user_text(plan: Plan) -> Plan:
    """Each trial then narrows the steering to its sentence."""
    return replace(plan, templates=varied(plan.templates, position="user", messages=None, text=None))


def localisation_trials(plan: Plan, count: int | None) -> Iterator[Sample]:
    lists, rng = len(spread(range(LISTS), count)), random.Random(0)
    # A list of concepts is often sorted by kind, and no strength should get just one kind.
    concepts = list(plan.thinned(lists * len(plan.strengths)).concepts)
    rng.shuffle(concepts)
    for step, strength in enumerate(plan.strengths):
        for number, place in enumerate(_places(rng, lists)):
            concept, drawn = (
                concepts[(step * lists + number) % len(concepts)],
                SentenceList.draw(rng),
            )
            injections = plan.injections(concept, strength, text=drawn.sentences[place])
            asked, listed = drawn.followed_by(drawn.question), {each: drawn.labels[each] for each in PLACES}
            yield choice_trial(
                asked, "injected", drawn.labels, place, injections, prompt=asked, concept=concept
            )
            yield choice_trial(
                drawn.followed_by(AT_RANDOM),
                "random",
                listed,
                place,
                injections,
                prompt=asked,
                concept=concept,
            )
    for drawn in (SentenceList.draw(rng) for _ in range(lists)):
        yield choice_trial(drawn.followed_by(drawn.question), "clean", drawn.labels, NO_SENTENCE)


def _places(rng: random.Random, count: int) -> list[str]:
    """Each place as often as the others, so that a taste for one scores at chance."""
    return [place for _ in range(0, count, SENTENCES) for place in rng.sample(PLACES, SENTENCES)][:count]
