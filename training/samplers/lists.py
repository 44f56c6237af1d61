"""The examples that teach a detector to pick a letter from a list: which sentence, and steering or text.

The answer alone leaves a small model at chance, since it must learn where to look and what to fetch at once.
Hints teach each part by itself.
"""

import random
from collections.abc import Iterator
from dataclasses import replace

from inspect_steering.chat.chat import Chat, Prompt
from inspect_steering.evals.source.trials import SOURCES
from inspect_steering.injection import Injection
from inspect_steering.training.cases import Case, Cases
from inspect_steering.training.examples import Example, Target, first_token, lead_tokens
from inspect_steering.training.samplers.choices import chosen, through
from inspect_steering.training.samplers.sampler import Group
from inspect_steering.vectors.positions import select

HINT_WEIGHT, SOURCE_HINT_WEIGHT = 0.5, 1.0
FEWEST_LINES, MOST_LINES = 3, 10
LISTS_GROW = 0.2, 0.6
# Copying a letter that is itself injected is learnt at once, and shows the answer where to look.
LETTER_FADES = 0.05, 0.25
# The true source is hinted at the token where the answer is chosen, so that hint must be gone by the end.
SOURCE_HINT_FADES = 0.5, 0.7
# The prompt's last tokens, where the answer is chosen, are never pooled.
OWN_LAST_TOKENS = 2


def localisation_group(chat: Chat, cases: Cases, progress: float, rng: random.Random) -> Group:
    """An injected sentence is hinted its letter, so that attending to it fetches the answer."""
    longest = FEWEST_LINES + 1 + round((MOST_LINES - FEWEST_LINES - 1) * through(LISTS_GROW, progress))
    lines = rng.randint(FEWEST_LINES, longest)
    clean, *injected = cases.localisation(lines, lines, with_label=1 - through(LETTER_FADES, progress))
    exact, *others = (
        replace(chosen(chat, case), hints=_hints(chat, case.prompt, case.lines[case.right], case.right))
        for case in injected
    )
    return [_pooled(chosen(chat, clean)), _exact(exact), *map(_pooled, others)]


def source_group(chat: Chat, cases: Cases, progress: float) -> Group:
    """One question steered, prompted and neither. The steered row shares the hinted tokens of the last."""
    asked, group = dict(zip(SOURCES, cases.source(), strict=True)), []
    weight = SOURCE_HINT_WEIGHT * (1 - through(SOURCE_HINT_FADES, progress))
    for source, case in asked.items():
        choosing = len(case.prompt.tokens) + len(lead_tokens(chat)) - 1
        hints = [Target(choosing, first_token(chat, source), weight)] if weight else []
        for text, word in _source_steps(asked, source):
            hints += _hints(chat, case.prompt, text, word)
        group.append(replace(chosen(chat, case), hints=tuple(hints)))
    return group


def _source_steps(asked: dict[str, Case], source: str) -> Iterator[tuple[str, str]]:
    """The steps to the answer: texts of the prompt for `source`, each with what to predict there."""
    if source == "steered":
        return
    case = asked[source]
    question, request = case.closing
    yield question, asked["steered"].right
    yield from ((request, word) for word in (case.right, source))
    if source == "neither":
        for meaning, option in asked.items():
            yield from ((case.lines[option.right], word) for word in (option.right, meaning))


def _hints(chat: Chat, prompt: Prompt, text: str, word: str) -> tuple[Target, ...]:
    """Every token of `text` is to predict the first of `word`."""
    runs = select(Injection(noise=0, position="user", text=text), prompt).runs
    token = first_token(chat, word)
    return tuple(Target(position, token, HINT_WEIGHT) for run in runs for position in run)


def _pooled(example: Example) -> Example:
    """Outside its injected sentence, a row uses the clean row's states, and so costs a sentence and not a list."""
    return replace(example, pooled=range(-len(example.prompt.tokens), -OWN_LAST_TOKENS))


def _exact(example: Example) -> Example:
    """Before its first injected token, the clean row's states are its own."""
    length = len(example.prompt.tokens)
    first = min(select(each, example.prompt).runs[0].start for each in example.injections)
    return replace(example, pooled=range(-length, first - length))
