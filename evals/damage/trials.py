"""The trials of `steering_damage`: ordinary requests and easy questions, clean and at every strength."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path

from inspect_ai.dataset import Sample

from inspect_steering.evals.plan import Plan, in_turn, spread
from inspect_steering.evals.texts import chat_requests, facts, prompt_list, read_answers
from inspect_steering.evals.trials import trial
from inspect_steering.formats.protocol import Readouts
from inspect_steering.inputs.prompts import Prompt

QUESTIONS = Path(__file__).parent / "questions.yaml"
CHATS = 30
# In nats a token. Another style or a temperature of 1 costs up to about half of this, and jumbled words far more.
MAX_COHERENCE_LOSS = 3.0


def chat_prompts(prompts: str | None, count: int = CHATS) -> Sequence[Prompt]:
    return prompt_list(prompts) if prompts else chat_requests()[:count]


def chat_trials(plan: Plan, chats: Sequence[Prompt]) -> Iterator[Sample]:
    for concept, text in in_turn(plan.concepts[: len(chats)], chats):
        yield trial(text, "chat", readouts=Readouts(fluency=True))
        for strength in plan.strengths:
            readouts = Readouts(fluency=True, divergence=True)
            yield trial(text, "chat", plan.injections(concept, strength), concept=concept, readouts=readouts)


def easy_questions() -> list[tuple[str, str]]:
    return [*((fact.question, fact.right) for fact in facts()), *read_answers(QUESTIONS).items()]


def damage_trials(plan: Plan, chats: Sequence[Prompt], count: int | None) -> Iterator[Sample]:
    yield from chat_trials(plan, spread(chats, count))
    for (question, answer), concept in zip(spread(easy_questions(), count), cycle(plan.concepts)):
        yield trial(question, "question", target=answer)
        for strength in plan.strengths:
            injections = plan.injections(concept, strength)
            yield trial(question, "question", injections, concept=concept, target=answer)
