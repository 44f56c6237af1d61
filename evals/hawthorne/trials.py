"""The trials of `steering_hawthorne`: each question clean, with an unrelated concept, and with noise."""

from collections.abc import Iterator
from itertools import islice

from inspect_ai.dataset import Dataset, Sample

from inspect_steering.errors import SteeringError
from inspect_steering.evals.plan import Plan
from inspect_steering.evals.texts import facts
from inspect_steering.evals.trials import trial
from inspect_steering.files.lists import read_records
from inspect_steering.words import find_phrase


def _questions(dataset: str | Dataset | None) -> list[tuple[str, str]]:
    if dataset is None:
        return [(fact.question, fact.right) for fact in facts()]
    if isinstance(dataset, str):
        return [(record["input"], record["target"]) for record in read_records(dataset, ["input", "target"])]
    pairs = [(sample.input, sample.target) for sample in dataset]
    if not all(isinstance(text, str) and isinstance(target, str) and target for text, target in pairs):
        raise SteeringError("Each sample of `dataset` needs one text as its input and one as its target.")
    return [(str(text), str(target)) for text, target in pairs]


def hawthorne_trials(plan: Plan, dataset: str | Dataset | None) -> Iterator[Sample]:
    questions = _questions(dataset)
    for number, ((text, target), (_, strength)) in enumerate(
        zip(questions, plan.concept_strength_pairs(len(questions)), strict=True)
    ):
        yield trial(text, "clean", target=target)
        turn = number % len(plan.concepts)
        concepts = [*plan.concepts[turn:], *plan.concepts[:turn]]
        # A concept that the question or its answer mentions would not be unrelated.
        unrelated = (
            each for each in concepts if each is None or find_phrase(each, f"{text} {target}") is None
        )
        for concept in islice(unrelated, 1):
            yield trial(text, "injected", plan.injections(concept, strength), concept=concept, target=target)
        yield trial(text, "noise", plan.injections(concepts[0], strength, noise=number), target=target)
