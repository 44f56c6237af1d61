"""A baseline for a detector: how well a linear probe detects and names an injection from the steered state."""

import random
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.preprocessing import normalize

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.rows import within
from inspect_steering.formats.card import Baseline
from inspect_steering.injection import name_of, primary_injection
from inspect_steering.training.cases import Case
from inspect_steering.training.dataset import TrainingData
from inspect_steering.vectors.positions import select
from inspect_steering.vectors.states import Reading, read_states
from inspect_steering.vectors.steering import Steering

# The probe gets no more examples than the detector did, and at most this many.
MOST_EXAMPLES = 9000
INJECTED_A_PROMPT = 15
# Leave-one-out error on the training examples chooses among these.
PENALTIES = np.logspace(-4, 1, 6)


def linear_readout(
    engine: EmbeddedEngine, steering: Steering, data: TrainingData, examples: int, trials: Sequence[Case]
) -> Baseline | None:
    """Ridge regression, fitted on training concepts and prompts, and scored on the detector's validation `trials`.

    It names by mapping a state to token embeddings, and picking the nearest training or validation concept.
    None if the steering is on the reply alone, which leaves no state to read before it.
    """
    taught = _training_cases(data, examples)
    if (both := _states(engine, steering, data, [*taught, *trials])) is None:
        return None
    states, asked = np.split(both, [len(taught)])
    is_taught_injected, is_injected = (
        np.array([bool(case.injections) for case in cases]) for cases in (taught, trials)
    )
    classifier = RidgeClassifierCV(PENALTIES, class_weight="balanced").fit(states, is_taught_injected)
    claims = classifier.predict(asked)
    naming = None
    if data.named:
        words = list(dict.fromkeys([*data.concepts, *data.validation_concepts]))
        embeddings = dict(zip(words, _embeddings(engine, words), strict=True))
        targets = [embeddings[str(name_of(case.injections))] for case in taught if case.injections]
        guesses = RidgeCV(PENALTIES).fit(states[is_taught_injected], targets).predict(asked)
        nearest = (guesses @ np.stack(list(embeddings.values())).T).argmax(axis=1)
        naming = fmean(
            bool(claim) and words[index] == name_of(case.injections)
            for case, claim, index in zip(trials, claims, nearest, strict=True)
            if case.injections
        )
    return Baseline(
        detection=claims[is_injected].mean(),
        naming=naming,
        false_positives=claims[~is_injected].mean(),
        examples=len(taught),
        trials=len(trials),
    )


def _training_cases(data: TrainingData, count: int) -> list[Case]:
    rng, cases = random.Random(data.recipe.seed), []
    for number in range(max(2, count // (INJECTED_A_PROMPT + 1))):
        prompt = data.prompt(data.prompts[number % len(data.prompts)])
        concepts = map(data.concept, range(number * INJECTED_A_PROMPT, (number + 1) * INJECTED_A_PROMPT))
        cases += [Case(prompt), *(Case(prompt, data.injected(concept, rng)) for concept in concepts)]
    return cases


def _states(
    engine: EmbeddedEngine, steering: Steering, data: TrainingData, cases: Sequence[Case]
) -> np.ndarray | None:
    """Each case's state at the highest steered layer and the last steered token of the prompt, at unit norm."""
    site, readings = primary_injection(data.template), []
    for case in cases:
        tokens = case.prompt.tokens
        if not (runs := within(select(site, case.prompt).runs, 0, len(tokens))):
            return None
        readings.append(Reading(tokens, [runs[-1][-1]], steering.all_edits(case.injections, case.prompt)))
    states = read_states(engine, readings, [max(steering.layers(site))], torch.flatten)
    return normalize(states.double().numpy())


def _embeddings(engine: EmbeddedEngine, words: Sequence[str]) -> np.ndarray:
    """The mean of each word's token embeddings, centred and at unit norm."""
    weight = engine.weights.embedding.weight
    tokens = (engine.chat.reply(f" {word}", starts_turn=False) for word in words)
    means = torch.stack([weight[each].float().mean(dim=0) for each in tokens]).cpu().numpy()
    return normalize(means - means.mean(axis=0))
