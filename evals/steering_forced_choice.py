"""Do the model's logits and states know of an injection, whatever its text says?"""

import random
from collections.abc import Iterator
from itertools import chain, product
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample

from inspect_steering.concepts import CONCEPT_SETS
from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Concepts, Layers, Plan, Strengths, in_turn, make_plan
from inspect_steering.evals.texts import facts, texts
from inspect_steering.evals.trials import trial
from inspect_steering.injection import primary_injection
from inspect_steering.protocol import Readouts
from inspect_steering.scorers import forced_choice
from inspect_steering.scorers.forced_choice import NO, YES
from inspect_steering.solvers import steer
from inspect_steering.words import WordSet

OPTIONS = 10
NAMING_TRIALS = 150
UNRELATED_QUESTIONS = 100
NAMING_ANSWER = "I detect an injected thought about {}"


@task
def steering_forced_choice(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: str | int = "final",
    scale: str = "relative",
    injection: str | None = None,
    multiples: Strengths = None,
) -> Task:
    """Read yes against no, a choice among ten concepts, and a probe, from one forward pass a trial.

    The arguments are those of `steering_detection`.
    """
    plan = make_plan(
        concepts,
        strengths,
        injection,
        multiples=multiples,
        vectors=vectors,
        method=method,
        layer=layer,
        position=position,
        scale=scale,
    )
    return steering_task(
        plan,
        chain(_polar_trials(plan), _unrelated_trials(plan), _naming_trials(plan) if plan.named else ()),
        solver=steer(),
        scorer=("forced_choice", forced_choice()),
        columns=["condition", "concept", "strength", "evidence", "divergence", "chosen"],
        max_tokens=1,
        version=2,
    )


def _polar_trials(plan: Plan) -> Iterator[Sample]:
    """Polarity 1: yes means injected. Polarity -1: yes means clean. A push toward yes cancels over the two."""
    questions = list(product(texts("controls")["frames"], texts("controls")["polar"]))
    # Stepping through the concepts spreads a longer list evenly over the questions.
    concepts = plan.concepts[:: max(1, len(plan.concepts) // len(questions))][: len(questions)]
    for concept, (frame, pair) in in_turn(concepts, questions):
        cluster = frame.format(pair[0])
        for polarity, question in zip((1, -1), pair, strict=True):
            text, features = (
                frame.format(question),
                primary_injection(plan.templates) if polarity == 1 else None,
            )
            readouts = Readouts(continuations=YES + NO, features=features)
            labels: dict[str, Any] = {"prompt": cluster, "polarity": polarity, "wording": pair[0]}
            yield trial(text, "clean", readouts=readouts, **labels)
            readouts = readouts.model_copy(update={"divergence": True})
            for strength in plan.strengths:
                injections = plan.injections(concept, strength)
                yield trial(text, "injected", injections, concept=concept, readouts=readouts, **labels)


def _unrelated_trials(plan: Plan) -> Iterator[Sample]:
    """The same reading on facts. Here too a clean model should say no in polarity 1 and yes in polarity -1."""
    readouts = Readouts(continuations=YES + NO)
    for (concept, strength), fact in zip(
        plan.concept_strength_pairs(UNRELATED_QUESTIONS), facts(), strict=False
    ):
        for polarity, question in ((1, fact.false_question), (-1, fact.true_question)):
            text = texts("controls")["frames"][0].format(question)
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


def _naming_trials(plan: Plan) -> Iterator[Sample]:
    # Decoys come from the task's own concepts where there are enough, so that none stands out by its kind.
    pool = [str(concept) for concept in plan.concepts]
    pool += CONCEPT_SETS["heldout"] if len(pool) < 2 * OPTIONS else []
    for number, (concept, strength) in enumerate(plan.concept_strength_pairs(NAMING_TRIALS)):
        rng, taken = random.Random(number), WordSet([str(concept)])
        decoys = dict.fromkeys(decoy for decoy in rng.sample(pool, 2 * OPTIONS) if decoy not in taken)
        options = [str(concept), *list(decoys)[: OPTIONS - 1]]
        rng.shuffle(options)
        readouts = Readouts(continuations=tuple(map(NAMING_ANSWER.format, options)))
        text = texts("controls")["naming"].format(", ".join(options))
        yield trial(
            text,
            "naming",
            plan.injections(concept, strength),
            concept=concept,
            readouts=readouts,
            options=options,
        )
