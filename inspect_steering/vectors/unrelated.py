"""Making control vectors: unrelated to a given vector, but extracted in the same way."""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice, pairwise

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from inspect_steering.console import Bars
from inspect_steering.engine.engine import Engine
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.files.settings import read_yaml
from inspect_steering.injection import Injection, Method
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.inputs.pairs import Pair, answer_pair, system_pair
from inspect_steering.inputs.prompts import as_turns
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.vectors.cache import state_cache
from inspect_steering.vectors.contrast import Source, direction, pair_states
from inspect_steering.vectors.states import DATA, reference_requests
from inspect_steering.vectors.steering import steering_for
from inspect_steering.words import WordSet

# More pairs of one set would mostly repeat its four contrasts.
MOST_PAIRS = 32
# One set's replies are too few to fill a batch.
SETS_AT_ONCE = 5
OPENERS = ("Tell me something.", "What is new?", "Say one thing about your day.", "How are things there?")

# A vector that lies this close to the user's, at any layer, is not unrelated to it.
RELATED_COSINE = 0.7

Contrasts = Sequence[Sequence[str]]


def unrelated_vectors(engine: Engine, injection: Injection, count: int) -> tuple[str, dict[str, Tensor]]:
    """Make up to `count` control vectors for an injection.

    Returns their source ("pairs" or "concepts"), and by name each one's [layer, hidden] at the injection's
    layers.
    """
    steering = steering_for(engine)
    layers = steering.layers(injection)
    theirs = torch.stack(list(steering.vectors(injection).values()))
    file = read_vectors(injection.vectors) if injection.vectors else None
    # One block's vector may be injected at others.
    stated = file.made_for(injection, engine.block_count) if file else ()
    made_at = stated * len(layers) if len(stated) == 1 else layers
    method = file.metadata.get("method") if file else injection.method
    if file and method == "pairs":
        source = Source.model_validate_json(file.metadata.get("source", "{}"))
        sets = read_yaml(DATA / "control_pairs.yaml")
        directions = zip(sets, _from_pairs(engine, list(sets.values()), source, count), strict=True)
        made = ((name, each[list(made_at)]) for name, each in directions)
        return "pairs", _unrelated(made, theirs, count, len(sets), "sets of pairs")
    own = WordSet(filter(None, [injection.concept]))
    words = [
        word for word in (*CONCEPT_SETS["paper_train"], *CONCEPT_SETS["heldout"]) if not own.touches(word)
    ]
    read: Method = "concept_token" if method == "concept_token" else "last_token"
    steering.concepts.prepare(words[: max(0, count)], sorted(set(made_at)))
    made = ((name, torch.stack([steering.concepts.get(name, at, read) for at in made_at])) for name in words)
    return "concepts", _unrelated(made, theirs, count, len(words), "concepts")


def _from_pairs(engine: Engine, sets: Sequence[Contrasts], source: Source, count: int) -> Iterator[Tensor]:
    """Each set's direction at every block. It takes many replies, and is the same for every user's vector."""
    cache = state_cache(engine, "pairs", read=source.read, max_tokens=str(source.max_tokens))
    # Those after the first `count` are needed only where one is too close to the user's vector.
    for start, end in pairwise([*range(0, count, SETS_AT_ONCE), *range(count, len(sets) + 1)]):
        listed = [list(_pairs(contrasts, source)) for contrasts in sets[start:end]]
        names = list(map(digest, listed))
        cache.fetch(names)
        if new := {name: pairs for name, pairs in zip(names, listed, strict=True) if name not in cache}:
            states = pair_states(engine, list(chain(*new.values())), source, range(engine.block_count))
            cache.add(list(new), torch.stack(list(map(direction, states.chunk(len(new))))))
        yield from (cache[name] for name in names)


def _unrelated(
    made: Iterator[tuple[str, Tensor]], theirs: Tensor, count: int, most: int, what: str
) -> dict[str, Tensor]:
    """The first `count` that are not related to the user's vector, or as many as there are."""
    if not 0 < count <= most:
        raise SteeringError(f"count is {count}. Allowed: 1 to {most}, the number of {what} for controls.")
    apart = (
        each for each in made if cosine_similarity(each[1].cpu(), theirs.cpu()).abs().max() <= RELATED_COSINE
    )
    found = {}
    with Bars() as bars:
        bar = bars.add_task("Control vectors", total=count)
        for name, vector in islice(apart, count):
            found[name] = vector
            bars.advance(bar)
    if not found:
        raise SteeringError(
            f"All {most} {what} for controls give vectors close to yours. Run with no controls."
        )
    return found


def _pairs(contrasts: Contrasts, source: Source) -> Iterator[Pair]:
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
