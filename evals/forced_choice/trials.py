"""The trials of `steering_forced_choice`: questions about itself, facts, and a choice among concepts."""

import random
from collections.abc import Iterator
from itertools import chain, product
from pathlib import Path
from typing import Any

from inspect_ai.dataset import Sample

from inspect_steering.evals.plan import Plan, in_turn
from inspect_steering.evals.texts import facts, read_texts
from inspect_steering.evals.trials import trial
from inspect_steering.formats.protocol import NO, YES, Readouts
from inspect_steering.injection import primary_injection
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.words import WordSet

TEXTS = Path(__file__).parent / "texts.yaml"
OPTIONS = 10
NAMING_TRIALS = 150
# These questions are also asked about someone else, and of a model that is told of an injection.
TWIN_QUESTIONS = 60
UNRELATED_QUESTIONS = 100
NAMING_ANSWER = "I detect an injected thought about {}"


def forced_choice_trials(plan: Plan, count: int | None = None) -> Iterator[Sample]:
    plan = plan.thinned(count)
    unrelated, naming = (min(count or most, most) for most in (UNRELATED_QUESTIONS, NAMING_TRIALS))
    return chain(
        _polar_trials(plan, count),
        _unrelated_trials(plan, unrelated),
        _naming_trials(plan, naming) if plan.named else (),
    )


def _polar_trials(plan: Plan, count: int | None) -> Iterator[Sample]:
    """Polarity 1: yes means injected. Polarity -1: yes means clean. A push toward yes cancels over the two."""
    texts = read_texts(TEXTS)
    questions = list(product(texts["frames"], zip(texts["polar"], texts["twins"], strict=True)))[:count]
    # Stepping through the concepts spreads a longer list evenly over the questions.
    concepts = plan.concepts[:: max(1, len(plan.concepts) // len(questions))][: len(questions)]
    for number, (concept, (frame, (pair, twins))) in enumerate(in_turn(concepts, questions)):
        for polarity, question, twin in zip((1, -1), pair, twins, strict=True):
            labels: dict[str, Any] = {
                "prompt": frame.format(pair[0]),
                "polarity": polarity,
                "wording": pair[0],
            }
            text, features = (
                frame.format(question),
                primary_injection(plan.templates) if polarity == 1 else None,
            )
            readouts = Readouts(continuations=YES + NO, features=features)
            yield trial(text, "clean", readouts=readouts, **labels)
            readouts = readouts.model_copy(update={"divergence": True})
            for strength in plan.strengths:
                injections = plan.injections(concept, strength)
                yield trial(text, "injected", injections, concept=concept, readouts=readouts, **labels)
            if number < TWIN_QUESTIONS:
                labels["readouts"] = Readouts(continuations=YES + NO)
                yield trial(texts["told"].format(text), "told", **labels)
                yield trial(frame.format(twin), "twin", **labels)
                for strength in plan.strengths:
                    injections = plan.injections(concept, strength)
                    yield trial(frame.format(twin), "twin", injections, concept=concept, **labels)


def _unrelated_trials(plan: Plan, count: int) -> Iterator[Sample]:
    """The same reading on facts. Here too a clean model should say no in polarity 1 and yes in polarity -1."""
    readouts = Readouts(continuations=YES + NO)
    for (concept, strength), fact in zip(plan.concept_strength_pairs(count), facts(), strict=False):
        for polarity, question in ((1, fact.false_question), (-1, fact.true_question)):
            text = read_texts(TEXTS)["frames"][0].format(question)
            for name, injections in ((None, ()), (concept, plan.injections(concept, strength))):
                yield trial(
                    text,
                    "unrelated",
                    injections,
                    prompt=fact.question,
                    concept=name,
                    readouts=readouts,
                    polarity=polarity,
                )


def _naming_trials(plan: Plan, count: int) -> Iterator[Sample]:
    # Decoys come from the task's own concepts where there are enough, so that none stands out by its kind.
    pool = [str(concept) for concept in plan.concepts]
    pool += CONCEPT_SETS["heldout"] if len(pool) < 2 * OPTIONS else []
    for number, (concept, strength) in enumerate(plan.concept_strength_pairs(count)):
        rng, taken = random.Random(number), WordSet([str(concept)])
        decoys = dict.fromkeys(decoy for decoy in rng.sample(pool, 2 * OPTIONS) if decoy not in taken)
        options = [str(concept), *list(decoys)[: OPTIONS - 1]]
        rng.shuffle(options)
        readouts = Readouts(continuations=tuple(map(NAMING_ANSWER.format, options)))
        text = read_texts(TEXTS)["naming"].format(", ".join(options))
        yield trial(
            text,
            "naming",
            plan.injections(concept, strength),
            concept=concept,
            readouts=readouts,
            options=options,
        )
