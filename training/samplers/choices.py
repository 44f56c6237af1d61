"""The examples that teach a detector to choose: yes or no, which sentence, and steering or text."""

import random
from dataclasses import replace

from inspect_steering.chat.chat import Chat
from inspect_steering.training.cases import NO, Case, Cases
from inspect_steering.training.examples import Example
from inspect_steering.training.recipe import Batch
from inspect_steering.training.samplers.sampler import Group, answer_to
from inspect_steering.vectors.positions import select

CHOICE_WEIGHT = 4.0
# The right answer is the polarity of the question combined with the injection, and neither tells anything of it
# alone. So learning starts only if one of the four cases, an injected "No", is left out at first. It fades in
# between these shares of the steps.
FADE_IN = 0.3, 0.5
# Polarity is the harder half, and clean rows teach it.
CLEAN_YES_OR_NO_WEIGHT = 8.0
MOST_LINES = 10
# The share of yes-or-no answers that are taught the report after them, so that free replies still give one.
WITH_REPORT = 0.04
# The prompt's last tokens, where the answer is chosen, are never pooled.
OWN_LAST_TOKENS = 2


def choice_groups(chat: Chat, cases: Cases, batch: Batch, progress: float, rng: random.Random) -> list[Group]:
    """`progress` is the share of the steps that are done. Lists start short, since those are learnt sooner."""
    share = (progress - FADE_IN[0]) / (FADE_IN[1] - FADE_IN[0])
    asked = [
        case
        for case in cases.yes_or_no(batch.yes_or_no, injected=1)
        if not (case.injections and case.right == NO) or rng.random() < share
    ]
    groups = [[_yes_or_no(chat, case, rng.random() < WITH_REPORT) for case in asked]] if asked else []
    groups += [[_chosen(chat, case) for case in cases.source()] for _ in range(batch.source)]
    for _ in range(batch.localisation):
        lines = rng.randint(3, min(MOST_LINES, 4 + round(20 * progress)))
        clean, exact, *others = cases.localisation(lines, injected=lines)
        groups.append([_pooled(chat, clean), _chosen(chat, exact), *(_pooled(chat, each) for each in others)])
    return groups


def _chosen(chat: Chat, case: Case, weight: float = CHOICE_WEIGHT) -> Example:
    answer = chat.reply(case.right)
    return Example(case.prompt, case.injections, answer, [weight] * len(answer))


def _yes_or_no(chat: Chat, case: Case, with_report: bool) -> Example:
    chosen = _chosen(chat, case, CHOICE_WEIGHT if case.injections else CLEAN_YES_OR_NO_WEIGHT)
    if not with_report:
        return chosen
    answer = chat.reply(f"{case.right}. {answer_to(case.injections)}")
    return replace(chosen, answer=answer, weights=chosen.weights + [1.0] * (len(answer) - len(chosen.answer)))


def _pooled(chat: Chat, case: Case) -> Example:
    """After its injected sentence, a row uses the clean row's states, and so costs a sentence and not a list."""
    after = max((select(each, case.prompt).runs[-1].stop for each in case.injections), default=0)
    return replace(_chosen(chat, case), pooled=range(after - len(case.prompt.tokens), -OWN_LAST_TOKENS))
