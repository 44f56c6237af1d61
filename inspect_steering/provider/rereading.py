"""Turning a call that has been made, with its reply, into a row for a probe to read."""

from collections.abc import Sequence
from dataclasses import replace

from inspect_steering.engine.rows import Selection, joined, within
from inspect_steering.formats.protocol import Passage, Rereading
from inspect_steering.models.chat.chat import Chat, Prompt
from inspect_steering.models.chat.reading import ReasoningWatch
from inspect_steering.provider.job import Job
from inspect_steering.vectors.receipts import Steered


def reread(
    chat: Chat, job: Job, asked: Rereading, prompt: Prompt, steered: Sequence[Steered], context: int
) -> tuple[list[int], list[Steered], Passage]:
    """The tokens to run, their steering, and the passage at their end that is reported on.

    Past the context, windows start at multiples of half of it. So each token has that much before it, and the
    calls of one conversation share their windows in the prefix cache.
    """
    reply = chat.written(job.messages, job.tools, **dict(asked.reply)) if asked.reply else []
    tokens, length = prompt.tokens + reply, len(prompt.tokens)
    spans = [range(length)] if asked.messages is None else _last_messages(prompt, asked.messages)
    spans += [range(length, len(tokens))] * bool(asked.reply)
    start = max(asked.token, min((each.start for each in spans if each), default=len(tokens) - 1))
    begin = 0 if start < context else (start // (context // 2) - 1) * (context // 2)
    end = min(len(tokens), begin + context)
    reasoning = (
        _reasoning(chat, prompt, reply) if any(each.edits[0].tokens.reasoning for each in steered) else []
    )

    def in_window(chosen: Selection) -> Selection:
        runs = within(joined([*chosen.runs, *(reasoning if chosen.reasoning else ())]), begin, end)
        return Selection(tuple(range(run.start - begin, run.stop - begin) for run in runs))

    moved = [
        replace(each, edits=tuple(replace(edit, tokens=in_window(edit.tokens)) for edit in each.edits))
        for each in steered
    ]
    passage = Passage(
        tokens=chat.pieces(tokens[begin:end])[start - begin :],
        start=start,
        total=len(tokens),
        spans=[(each.start, each.stop) for each in spans],
    )
    return tokens[begin:end], moved, passage


def _last_messages(prompt: Prompt, count: int) -> list[range]:
    if not count:
        return []
    token_map = prompt.token_map()
    return [each.tokens for each in token_map.messages[: token_map.given][-count:]]


def _reasoning(chat: Chat, prompt: Prompt, reply: list[int]) -> list[range]:
    """The reply's tokens that were taken for reasoning as it was written."""
    watch, length = ReasoningWatch(chat.layout, chat.decode, prompt.in_reasoning), len(prompt.tokens)
    return [
        range(length + at, length + at + 1) for at in range(len(reply)) if watch.is_reasoning(reply[: at + 1])
    ]
