"""The examples that teach a detector to choose: yes or no, which sentence, and steering or text."""

import random
from collections.abc import Iterable
from dataclasses import replace

from inspect_steering.chat.chat import Chat
from inspect_steering.injection import Injection
from inspect_steering.training.cases import NO, Case, Cases
from inspect_steering.training.examples import Example, Target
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
FEWEST_LINES, MOST_LINES = 3, 10
LISTS_GROW = 0.2, 0.6
# Copying a letter that is itself injected is learnt at once, and shows the answer where to look.
LABEL_FADES = 0.1, 0.35
HINT_WEIGHT = 0.5
# The share of yes-or-no answers that are taught the report after them, so that free replies still give one.
WITH_REPORT = 0.04
# The prompt's last tokens, where the answer is chosen, are never pooled.
OWN_LAST_TOKENS = 2


def choice_groups(chat: Chat, cases: Cases, batch: Batch, progress: float, rng: random.Random) -> list[Group]:
    """`progress` is the share of the steps that are done. Lists start short, since those are learnt sooner."""
    asked = [
        case
        for case in cases.yes_or_no(batch.yes_or_no, injected=1)
        if not (case.injections and case.right == NO) or rng.random() < _through(FADE_IN, progress)
    ]
    groups = [[_yes_or_no(chat, case, rng.random() < WITH_REPORT) for case in asked]] if asked else []
    for _ in range(batch.source):
        steered, *others = cases.source()
        groups.append([_chosen(chat, steered), *(_hinted(chat, each, each.lines) for each in others)])
    for _ in range(batch.localisation):
        lines = rng.randint(FEWEST_LINES, 4 + round((MOST_LINES - 4) * _through(LISTS_GROW, progress)))
        clean, *injected = cases.localisation(lines, lines, with_label=1 - _through(LABEL_FADES, progress))
        exact, *others = (_hinted(chat, case, [case.right]) for case in injected)
        groups.append([_pooled(_chosen(chat, clean)), _exact(exact), *map(_pooled, others)])
    return groups


def _through(stage: tuple[float, float], progress: float) -> float:
    """From 0 before a stage of the training to 1 after it."""
    start, end = stage
    return min(1.0, max(0.0, (progress - start) / (end - start)))


def _chosen(chat: Chat, case: Case, weight: float = CHOICE_WEIGHT) -> Example:
    answer = chat.reply(case.right)
    return Example(case.prompt, case.injections, answer, [weight] * len(answer))


def _yes_or_no(chat: Chat, case: Case, with_report: bool) -> Example:
    chosen = _chosen(chat, case, CHOICE_WEIGHT if case.injections else CLEAN_YES_OR_NO_WEIGHT)
    if not with_report:
        return chosen
    answer = chat.reply(f"{case.right}. {answer_to(case.injections)}")
    return replace(chosen, answer=answer, weights=chosen.weights + [1.0] * (len(answer) - len(chosen.answer)))


def _hinted(chat: Chat, case: Case, labels: Iterable[str]) -> Example:
    """The tokens of those lines are taught to predict their letter, so that attending to one fetches it."""
    hints = [
        Target(position, chat.reply(label)[0], HINT_WEIGHT)
        for label in labels
        for run in select(Injection(noise=0, position="user", text=case.lines[label]), case.prompt).runs
        for position in run
    ]
    return replace(_chosen(chat, case), hints=tuple(hints))


def _pooled(example: Example) -> Example:
    """Outside its injected sentence, a row uses the clean row's states, and so costs a sentence and not a list."""
    return replace(example, pooled=range(-len(example.prompt.tokens), -OWN_LAST_TOKENS))


def _exact(example: Example) -> Example:
    """Before its first injected token, the clean row's states are its own."""
    length = len(example.prompt.tokens)
    first = min(select(each, example.prompt).runs[0].start for each in example.injections)
    return replace(example, pooled=range(-length, first - length))
