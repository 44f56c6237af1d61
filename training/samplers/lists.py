"""Examples that teach a detector to pick a letter from a list: which sentence was injected, or steering against text.

Trained on the answer alone, a small model stays at chance: it must learn at once which line to attend to and
how to get that line's letter. Hints, which are extra targets inside the prompt, teach the two separately.
"""

import random
from collections.abc import Iterator
from dataclasses import replace

from inspect_steering.evals.source.trials import SOURCES
from inspect_steering.injection import Injection
from inspect_steering.models.chat.chat import Chat, Prompt
from inspect_steering.training.cases import Case, Cases
from inspect_steering.training.examples import Example, Target, first_token, lead_tokens
from inspect_steering.training.samplers.choices import chosen, through
from inspect_steering.training.samplers.sampler import Group
from inspect_steering.vectors.positions import select

HINT_WEIGHT, SOURCE_HINT_WEIGHT = 0.5, 1.0
FEWEST_LINES, MOST_LINES = 3, 10
# Each pair below is a stage of training, as shares of the steps.
LISTS_GROW = 0.2, 0.6
# Early injections cover the sentence's letter too. Copying it is easy, and teaches which line to attend to.
LETTER_FADES = 0.05, 0.25
# The hint that names the source competes with the answer's letter at the same token, so it must fade out.
SOURCE_HINT_FADES = 0.5, 0.7
# The prompt's last tokens, where the answer is chosen, are never pooled.
OWN_LAST_TOKENS = 2


def localisation_group(chat: Chat, cases: Cases, progress: float, rng: random.Random) -> Group:
    """One list, clean and with each sentence injected. That sentence's tokens are taught to predict its letter."""
    longest = FEWEST_LINES + 1 + round((MOST_LINES - FEWEST_LINES - 1) * through(LISTS_GROW, progress))
    lines = rng.randint(FEWEST_LINES, longest)
    clean, *injected = cases.localisation(lines, lines, with_label=1 - through(LETTER_FADES, progress))
    exact, *others = (
        replace(chosen(chat, case), hints=_hints(chat, case.prompt, case.lines[case.right], case.right))
        for case in injected
    )
    return [_pooled(chosen(chat, clean)), _exact(exact), *map(_pooled, others)]


def source_group(chat: Chat, cases: Cases, progress: float) -> Group:
    """One question in three cases: steered, prompted and neither.

    The steered case has the same prompt as "neither", so it needs no hints in the prompt's text.
    """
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
    """The hints for the case `source`: pieces of its prompt, each with the word to predict there."""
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
    """Targets that make every token of `text` predict the first token of `word`."""
    runs = select(Injection(noise=0, position="user", text=text), prompt).runs
    token = first_token(chat, word)
    return tuple(Target(position, token, HINT_WEIGHT) for run in runs for position in run)


def _pooled(example: Example) -> Example:
    """Approximate: reuse the clean example's states outside the injected sentence, to save running the whole list."""
    return replace(example, pooled=range(-len(example.prompt.tokens), -OWN_LAST_TOKENS))


def _exact(example: Example) -> Example:
    """Reuse the clean example's states only before the first injected token, where they are identical."""
    length = len(example.prompt.tokens)
    first = min(select(each, example.prompt).runs[0].start for each in example.injections)
    return replace(example, pooled=range(-length, first - length))
