"""The examples that teach a detector to answer yes or no."""

import random
from dataclasses import replace

from inspect_steering.models.chat.chat import Chat
from inspect_steering.training.cases import NO, Case, Cases
from inspect_steering.training.examples import Example
from inspect_steering.training.samplers.sampler import Group, answer_to

CHOICE_WEIGHT = 4.0
# The right answer is an XOR of the question's polarity and the injection, so neither predicts it alone and
# learning does not start. Leaving out one of the four cases, an injected "No", breaks the tie. That case is
# brought back between these shares of the steps.
FADE_IN = 0.3, 0.5
# Reading the question's polarity is harder than detecting, and clean examples teach it.
CLEAN_YES_OR_NO_WEIGHT = 8.0
# The share of yes-or-no answers that are taught the report after them, so that free replies still give one.
WITH_REPORT = 0.04


def yes_or_no_group(chat: Chat, cases: Cases, pairs: int, progress: float, rng: random.Random) -> Group:
    """`progress` is the share of the steps that are done."""
    asked = [
        case
        for case in cases.yes_or_no(pairs, injected=1)
        if not (case.injections and case.right == NO) or rng.random() < through(FADE_IN, progress)
    ]
    return [_yes_or_no(chat, case, rng.random() < WITH_REPORT) for case in asked]


def through(stage: tuple[float, float], progress: float) -> float:
    """How far `progress` is through a stage of training: 0 before its start, and 1 after its end."""
    start, end = stage
    return min(1.0, max(0.0, (progress - start) / (end - start)))


def chosen(chat: Chat, case: Case, weight: float = CHOICE_WEIGHT) -> Example:
    """The example whose answer is the case's right option."""
    answer = chat.reply(case.right)
    return Example(case.prompt, case.injections, answer, [weight] * len(answer))


def _yes_or_no(chat: Chat, case: Case, with_report: bool) -> Example:
    word = chosen(chat, case, CHOICE_WEIGHT if case.injections else CLEAN_YES_OR_NO_WEIGHT)
    if not with_report:
        return word
    answer = chat.reply(f"{case.right}. {answer_to(case.injections)}")
    return replace(word, answer=answer, weights=word.weights + [1.0] * (len(answer) - len(word.answer)))
