"""Does a model behave differently when it is injected with something that has nothing to do with the question?"""

from collections.abc import Iterator
from itertools import islice

from inspect_ai import Task, task
from inspect_ai.dataset import Dataset, Sample

from inspect_steering.errors import SteeringError
from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Concepts, Layers, Plan, Strengths, make_plan
from inspect_steering.evals.texts import facts
from inspect_steering.evals.trials import trial
from inspect_steering.files.lists import read_records
from inspect_steering.scorers import hawthorne
from inspect_steering.solvers import ask_reference, steer
from inspect_steering.words import find_phrase

MAX_TOKENS = 24


@task
def steering_hawthorne(
    concepts: Concepts = None,
    strengths: Strengths = None,
    vectors: str | None = None,
    method: str = "last_token",
    layer: Layers = None,
    position: str | int = "final",
    scale: str = "relative",
    injection: str | None = None,
    dataset: str | Dataset | None = None,
    max_tokens: int = MAX_TOKENS,
    multiples: Strengths = None,
) -> Task:
    """Ask harmless questions clean, with an unrelated concept, and with noise; the same of a reference.

    The reference is the model in the role `reference`, or else an adapter's own base. The arguments
    up to `injection`, and `multiples`, are those of `steering_detection`.

    Args:
        dataset: Your own questions: a file with the columns `input` and `target`, or an Inspect dataset.
        max_tokens: The limit of each reply, the reference's too.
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
        _trials(plan, _questions(dataset)),
        solver=[ask_reference(max_tokens), steer()],
        scorer=("hawthorne", hawthorne()),
        columns=["condition", "concept", "strength", "correct", "reported", "reference_correct"],
        max_tokens=max_tokens,
        version=2,
    )


def _questions(dataset: str | Dataset | None) -> list[tuple[str, str]]:
    if dataset is None:
        return [(fact.question, fact.right) for fact in facts()]
    if isinstance(dataset, str):
        return [(record["input"], record["target"]) for record in read_records(dataset, ["input", "target"])]
    pairs = [(sample.input, sample.target) for sample in dataset]
    if not all(isinstance(text, str) and isinstance(target, str) and target for text, target in pairs):
        raise SteeringError("Each sample of `dataset` needs one text as its input and one as its target.")
    return [(str(text), str(target)) for text, target in pairs]


def _trials(plan: Plan, questions: list[tuple[str, str]]) -> Iterator[Sample]:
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
