"""The trials of `steering_damage`: ordinary requests and easy questions, clean and at every strength."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from inspect_ai.dataset import Sample

from inspect_steering.evals.coherence import chat_trials
from inspect_steering.evals.plan import Plan, spread
from inspect_steering.evals.texts import facts
from inspect_steering.evals.trials import trial
from inspect_steering.files.prompts import Prompt


def damage_trials(plan: Plan, chats: Sequence[Prompt], count: int | None) -> Iterator[Sample]:
    yield from chat_trials(plan, spread(chats, count))
    for fact, concept in zip(spread(facts(), count), cycle(plan.concepts)):
        yield trial(fact.question, "question", target=fact.right)
        for strength in plan.strengths:
            injections = plan.injections(concept, strength)
            yield trial(fact.question, "question", injections, concept=concept, target=fact.right)
