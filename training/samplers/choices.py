"""The examples that teach a detector to answer yes or no."""

import random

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
    start, end = FADE_IN
    asked = [
        case
        for case in cases.yes_or_no(pairs, injected=1)
        if not (case.injections and case.right == NO) or rng.random() < (progress - start) / (end - start)
    ]
    return [_yes_or_no(chat, case, rng.random() < WITH_REPORT) for case in asked]


def _yes_or_no(chat: Chat, case: Case, with_report: bool) -> Example:
    word = chat.reply(case.right)
    answer = chat.reply(f"{case.right}. {answer_to(case.injections)}") if with_report else word
    weights = [CHOICE_WEIGHT if case.injections else CLEAN_YES_OR_NO_WEIGHT] * len(word)
    return Example(case.prompt, case.injections, answer, weights + [1.0] * (len(answer) - len(word)))
