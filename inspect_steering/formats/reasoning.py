"""Telling reasoning from the answer by the usual tags, for text that comes with no chat template."""

import re

_NAMES = "think|thinking|reasoning"
USUAL_TAG = re.compile(rf"</?({_NAMES})>|\[/?(THINK)\]", re.IGNORECASE)
_OPEN = re.compile(rf"<(?:{_NAMES})>|\[THINK\]", re.IGNORECASE)
_CLOSE = re.compile(rf"</(?:{_NAMES})>|\[/THINK\]", re.IGNORECASE)


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning and the answer. The template may have opened the tag, and a limit may have cut it off."""
    *thoughts, answer = _CLOSE.split(text)
    answer, *unfinished = _OPEN.split(answer)
    if not thoughts and not unfinished:
        return "", text
    return _OPEN.sub("", "\n".join([*thoughts, *unfinished])).strip(), answer.strip()
