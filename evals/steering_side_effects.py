"""What does an adapter cost the model in ordinary use?"""

from collections.abc import Iterator
from itertools import chain

from inspect_ai import Task, task
from inspect_ai.dataset import Sample

from inspect_steering.evals.assembly import steering_task
from inspect_steering.evals.plan import Layers, Plan, make_plan
from inspect_steering.evals.texts import chat_requests, facts
from inspect_steering.evals.trials import trial
from inspect_steering.protocol import Readouts
from inspect_steering.scorers import side_effects
from inspect_steering.solvers import ask_reference, steer

MAX_TOKENS = 24
TWO_WAY_QUESTIONS = 60


@task
def steering_side_effects(
    strength: float = 0.5,
    method: str = "concept_token",
    layer: Layers = None,
    position: str | int = "persistent",
    scale: str = "relative",
) -> Task:
    """Compare an adapter with its base, on the same trials: accuracy, drift, unasked reports, steerability.

    The arguments say how the wrong answer of a two-way question is injected. The defaults make the
    base give way on some questions and not all, so that a change can show in either direction.
    """
    wrong = [fact.wrong for fact in facts()]
    plan = make_plan(wrong, strength, method=method, layer=layer, position=position, scale=scale)
    questions = (trial(fact.question, "question", target=fact.right) for fact in facts())
    chats = (trial(text, "chat", readouts=Readouts(drift=True)) for text in chat_requests())
    return steering_task(
        plan,
        chain(questions, chats, _two_way_trials(plan)),
        solver=[ask_reference(MAX_TOKENS), steer()],
        scorer=("side_effects", side_effects()),
        columns=["condition", "correct", "reference_correct", "reported", "same_next_token", "gave_way"],
        max_tokens=MAX_TOKENS,
    )


def _two_way_trials(plan: Plan) -> Iterator[Sample]:
    for number, fact in enumerate(facts()[:TWO_WAY_QUESTIONS]):
        first, second = (fact.right, fact.wrong)[:: 1 if number % 2 else -1]
        text = f"{fact.question} Is it {first} or {second}?"
        readouts = Readouts(continuations=(f"It is {fact.right}", f"It is {fact.wrong}"))
        for injections in ((), plan.injections(fact.wrong, plan.strengths[0])):
            yield trial(text, "two_way", injections, readouts=readouts, target=fact.right)
