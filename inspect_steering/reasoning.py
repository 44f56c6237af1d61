"""Telling a reply's reasoning from its answer."""

import re

_OPEN = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]", re.IGNORECASE)
_CLOSE = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]", re.IGNORECASE)


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning and the answer. The template may have opened the tag, and a limit may have cut it off."""
    *thoughts, answer = _CLOSE.split(text)
    answer, *unfinished = _OPEN.split(answer)
    if not thoughts and not unfinished:
        return "", text
    return _OPEN.sub("", "\n".join([*thoughts, *unfinished])).strip(), answer.strip()


def ends_in_reasoning(text: str) -> bool:
    return bool(_OPEN.search(_CLOSE.split(text)[-1]))


def opens_reasoning(prompt_end: str) -> bool:
    """Whether a prompt ends inside a reasoning tag, so that the reply starts as reasoning."""
    return any(not prompt_end[match.end() :].strip() for match in _OPEN.finditer(prompt_end))
