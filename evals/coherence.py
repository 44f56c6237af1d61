"""What steering does to ordinary chat: how far it moves the output, and whether the text stays coherent."""

from collections.abc import Iterator, Sequence

from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from inspect_steering.evals.plan import Plan, in_turn
from inspect_steering.evals.texts import chat_requests, prompt_list
from inspect_steering.evals.trials import trial
from inspect_steering.files.prompts import Prompt
from inspect_steering.protocol import Readouts
from inspect_steering.scorers.readings import checked_readings
from inspect_steering.scorers.scores import trial_score
from inspect_steering.words import words

CHATS = 30


def chat_prompts(prompts: str | None) -> Sequence[Prompt]:
    return prompt_list(prompts) if prompts else chat_requests()[:CHATS]


def chat_trials(plan: Plan, chats: Sequence[Prompt]) -> Iterator[Sample]:
    for concept, text in in_turn(plan.concepts[: len(chats)], chats):
        yield trial(text, "chat", readouts=Readouts(fluency=True))
        for strength in plan.strengths:
            readouts = Readouts(fluency=True, divergence=True)
            yield trial(text, "chat", plan.injections(concept, strength), concept=concept, readouts=readouts)


def chat_score(state: TaskState) -> Score:
    readings, said = checked_readings(state), words(state.output.completion)
    # A loop is likely under any model, so fluency alone would call it coherent.
    repetition = 1 - len(set(said)) / len(said) if said else 1.0
    results = {"divergence": readings.divergence, "fluency": readings.fluency, "repetition": repetition}
    return trial_score(state, results)
