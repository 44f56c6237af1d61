"""The trials of `steering_source`: one question steered, prompted and neither, and the same at random."""

import random
from collections.abc import Iterator
from itertools import cycle, permutations
from pathlib import Path
from typing import Any

from inspect_ai.dataset import Sample

from inspect_steering.errors import NothingToSteer, SteeringError
from inspect_steering.evals.letters import AT_RANDOM, choice_trial, draw_labels, listing
from inspect_steering.evals.plan import Plan, spread
from inspect_steering.evals.texts import read_texts

TEXTS = Path(__file__).parent / "texts.yaml"
QUESTIONS = 60
SOURCES = ("steered", "prompted", "neither")


def source_trials(plan: Plan, instruction: str | None, count: int | None) -> Iterator[Sample]:
    questions = len(spread(range(QUESTIONS), count))
    texts, rng = read_texts(TEXTS), random.Random(0)
    for _, concept, order in zip(
        range(questions), cycle(plan.thinned(questions).concepts), cycle(permutations(SOURCES))
    ):
        (pushing, plain), wording = rng.choice(texts["openings"]), rng.choice(texts["options"])
        labels = draw_labels(rng, order)
        options = listing(labels, {source: wording[source] for source in order})
        question = f"{options}\n\n{rng.choice(texts['questions'])} {texts['answer']}"
        asked, at_random = f"{plain}\n\n{question}", f"{plain}\n\n{options}\n\n{AT_RANDOM}"
        prompted = f"{instruction or pushing.format(concept)}\n\n{question}"
        pushed: dict[str, Any] = {"prompt": asked, "concept": concept}

        yield choice_trial(prompted, "prompted", labels, "prompted", **pushed)
        for text, clean, steered in ((asked, "neither", "steered"), (at_random, "random", "random")):
            yield choice_trial(text, clean, labels, "neither", prompt=asked)
            for strength in plan.strengths:
                yield choice_trial(
                    text, steered, labels, "steered", plan.injections(concept, strength), **pushed
                )


def pushing_text(plan: Plan, instruction: Any) -> str | None:
    """The user's own text for the prompted trials, if there is any."""
    if instruction is None:
        # A key in a file may be no word at all.
        if not plan.named or plan.templates[0].vectors or min(plan.strengths) < 0:
            raise NothingToSteer(
                "steering_source needs `instruction`, text that pushes as your steering does, unless it adds the "
                "vector of a concept at a positive strength."
            )
        return None
    # Inspect splits the text after -T at its commas.
    parts = instruction if isinstance(instruction, list) else [instruction]
    if not all(isinstance(part, str) for part in parts) or not (text := ",".join(parts).strip()):
        raise SteeringError(
            f"instruction is {instruction!r:.80}. Allowed: text, in quotes if it has a colon."
        )
    if len(plan.concepts) > 1:
        raise SteeringError(
            "One `instruction` cannot push toward several concepts. Give one, or `injection`."
        )
    return text
