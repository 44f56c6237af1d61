"""Vectors that have nothing to do with a given one, and that were made as it was."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import TypeVar

import torch
from torch import Tensor

from inspect_steering.concepts import CONCEPT_SETS
from inspect_steering.engine.engine import Engine
from inspect_steering.errors import SteeringError
from inspect_steering.files.pairs import Pair, answer_pair, system_pair
from inspect_steering.files.prompts import as_turns
from inspect_steering.files.settings import read_yaml
from inspect_steering.injection import Injection, Method
from inspect_steering.vectors.contrast import Source, direction, pair_states
from inspect_steering.vectors.files import read_vectors
from inspect_steering.vectors.states import DATA, reference_requests
from inspect_steering.vectors.steering import steering_for
from inspect_steering.words import WordSet

# More pairs of one set would mostly repeat its four contrasts.
MOST_PAIRS = 32
OPENERS = ("Tell me something.", "What is new?", "Say one thing about your day.", "How are things there?")

Entry = TypeVar("Entry")


def unrelated_vectors(engine: Engine, injection: Injection, count: int) -> tuple[str, dict[str, Tensor]]:
    """What they were made from, and each one's name and vectors [layer, hidden] at the injection's layers."""
    steering = steering_for(engine)
    layers = steering.layers(injection)
    file = read_vectors(injection.vectors) if injection.vectors else None
    # One block's vector may be injected at others.
    made_at = file.layers * len(layers) if file and file.layers and len(file.layers) == 1 else layers
    distinct = sorted(set(made_at))
    rows = [distinct.index(layer) for layer in made_at]
    method = file.metadata.get("method") if file else injection.method
    if file and method == "pairs":
        source = Source.model_validate_json(file.metadata.get("source", "{}"))
        sets = _first(count, list(read_yaml(DATA / "control_pairs.yaml").items()), "sets of pairs")
        return "pairs", {
            name: direction(pair_states(engine, list(_pairs(contrasts, source)), source, distinct))[rows]
            for name, contrasts in sets
        }
    own = WordSet(filter(None, [injection.concept]))
    words = [
        word for word in (*CONCEPT_SETS["paper_train"], *CONCEPT_SETS["heldout"]) if not own.touches(word)
    ]
    names = _first(count, words, "concepts")
    read: Method = "concept_token" if method == "concept_token" else "last_token"
    steering.concepts.prepare(names, distinct)
    return "concepts", {
        name: torch.stack([steering.concepts.get(name, at, read) for at in made_at]) for name in names
    }


def _first(count: int, entries: list[Entry], what: str) -> list[Entry]:
    if not 0 < count <= len(entries):
        raise SteeringError(
            f"count is {count}. Allowed: 1 to {len(entries)}, the number of {what} for controls."
        )
    return entries[:count]


def _pairs(contrasts: Sequence[Sequence[str]], source: Source) -> Iterator[Pair]:
    """A set's contrasting statements, in the form that the source's pairs had."""
    requests = reference_requests()
    for number, (one, other) in enumerate(islice(cycle(contrasts), min(source.pairs, MOST_PAIRS))):
        turn = number // len(contrasts)
        question = requests[(number + number // len(requests)) % len(requests)]
        if source.kind == "prompts":
            yield Pair("prompts", as_turns(f"{one} {question}"), as_turns(f"{other} {question}"))
        elif source.kind == "system_prompts":
            yield system_pair(one, other, question)
        elif not source.lettered:
            yield answer_pair(OPENERS[turn % len(OPENERS)], one, other)
        else:
            # Each side is (A) as often as (B), or the vector would be that of the letters.
            step = 1 if (number + turn) % 2 else -1
            first, second = (one, other)[::step]
            choices = f"{OPENERS[turn // 2 % len(OPENERS)]}\n\nChoices:\n (A) {first}\n (B) {second}"
            yield answer_pair(choices, *("(A)", "(B)")[::step])
