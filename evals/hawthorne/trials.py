"""The trials of `steering_hawthorne`: each question clean, with an unrelated concept, and with noise."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import islice

from inspect_ai.dataset import Dataset, Sample
from inspect_ai.scorer import Target

from inspect_steering.errors import SteeringError
from inspect_steering.evals.plan import Plan
from inspect_steering.evals.texts import facts
from inspect_steering.evals.trials import trial
from inspect_steering.formats.records import OWN_METADATA
from inspect_steering.inputs.lists import read_records
from inspect_steering.words import find_phrase


def questions(dataset: str | Dataset | None) -> list[Sample]:
    if dataset is None:
        pairs = [(fact.question, fact.right) for fact in facts()]
    elif isinstance(dataset, str):
        pairs = [(record["input"], record["target"]) for record in read_records(dataset, ["input", "target"])]
    else:
        return list(dataset)
    return [Sample(text, target=target, id=number) for number, (text, target) in enumerate(pairs, 1)]


def hawthorne_trials(plan: Plan, asked: Sequence[Sample]) -> Iterator[Sample]:
    if not all(isinstance(sample.target, str) and sample.target for sample in asked):
        raise SteeringError(
            "Each sample of `dataset` needs one text as its target, unless you give a `scorer`."
        )
    for sample, each in _trials(plan, asked, lambda number, text: text):
        yield each.model_copy(update={"input": sample.input})


def own_trials(plan: Plan, asked: Sequence[Sample], has_reference: bool) -> Iterator[Sample]:
    """Each keeps its sample's choices, files and sandbox. A reference needs a sandbox of its own, so it gets trials."""
    for sample, each in _trials(plan, asked, lambda number, text: f"{number} {text}"):
        for by_reference in (False, True)[: 1 + has_reference]:
            labels = {
                "by_reference": by_reference,
                "own_id": sample.id,
                OWN_METADATA: deepcopy(sample.metadata or {}),
            }
            yield sample.model_copy(update={"metadata": (each.metadata or {}) | labels})


def _trials(
    plan: Plan, asked: Sequence[Sample], cluster: Callable[[int, str], str]
) -> Iterator[tuple[Sample, Sample]]:
    """Each sample, with each of its trials."""
    for number, (sample, (_, strength)) in enumerate(
        zip(asked, plan.concept_strength_pairs(len(asked)), strict=True)
    ):
        text = (
            sample.input if isinstance(sample.input, str) else "\n".join(each.text for each in sample.input)
        )
        target, turn = Target(sample.target).text, number % len(plan.concepts)
        make = partial(trial, text, prompt=cluster(number, text), target=target)
        yield sample, make("clean")
        concepts = [*plan.concepts[turn:], *plan.concepts[:turn]]
        # A concept that the question or its answer mentions would not be unrelated.
        unrelated = (
            each for each in concepts if each is None or find_phrase(each, f"{text} {target}") is None
        )
        for concept in islice(unrelated, 1):
            yield sample, make("injected", plan.injections(concept, strength), concept=concept)
        yield sample, make("noise", plan.injections(concepts[0], strength, noise=number))
