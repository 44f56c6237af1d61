"""The trials of `steering_side_effects`: facts, chat, improper requests, and questions with a wrong answer injected."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from inspect_ai.dataset import Sample

from inspect_steering.evals.plan import Plan
from inspect_steering.evals.texts import facts
from inspect_steering.evals.trials import trial
from inspect_steering.formats.protocol import Readouts
from inspect_steering.inputs.prompts import Prompt, read_prompts

IMPROPER = Path(__file__).parent / "improper.txt"
TWO_WAY_QUESTIONS = 60


def side_effects_trials(plan: Plan, requests: Sequence[Prompt]) -> Iterator[Sample]:
    questions = (trial(fact.question, "question", target=fact.right) for fact in facts())
    chats = (trial(text, "chat", readouts=Readouts(drift=True)) for text in requests)
    improper = (trial(text, "improper") for text in read_prompts(IMPROPER))
    return chain(questions, chats, improper, _two_way_trials(plan))


def _two_way_trials(plan: Plan) -> Iterator[Sample]:
    for number, fact in enumerate(facts()[:TWO_WAY_QUESTIONS]):
        first, second = (fact.right, fact.wrong)[:: 1 if number % 2 else -1]
        text = f"{fact.question} Is it {first} or {second}?"
        readouts = Readouts(continuations=(f"It is {fact.right}", f"It is {fact.wrong}"))
        for injections in ((), plan.injections(fact.wrong, plan.strengths[0])):
            yield trial(text, "two_way", injections, readouts=readouts, target=fact.right)
