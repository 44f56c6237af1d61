"""Keeping the names of the user's folders out of the files that people publish."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any


def public_name(name: str) -> str:
    """A Hub id unchanged, or the last part of a full path."""
    return PurePath(name).name if PurePath(name).is_absolute() else name


def full_paths(settings: Any) -> Iterator[str]:
    if isinstance(settings, dict | list | tuple):
        for each in settings.values() if isinstance(settings, dict) else settings:
            yield from full_paths(each)
    elif isinstance(settings, str) and len(PurePath(settings).parts) > 1 and PurePath(settings).is_absolute():
        yield settings


def without_folders(text: str, paths: Iterable[str]) -> str:
    """Remove the user's folder names from `text`.

    Each of `paths` is cut to the shortest ending that tells it from the others. Any other path loses a
    leading home folder, working directory, or parent of one of `paths`.
    """
    parts = {path: PurePath(path).parts for path in paths}
    folders = {Path.home(), Path.cwd(), *(PurePath(path).parent for path in parts)}
    short = {f"{folder}/": "" for folder in folders if len(folder.parts) > 1}
    for path, own in parts.items():
        others = set(parts.values()) - {own}
        kept = next(n for n in range(1, len(own) + 2) if all(other[-n:] != own[-n:] for other in others))
        short[path] = str(PurePath(*own[-kept:]))
    longest_first = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])(?:{longest_first})", lambda found: short[found[0]], text) if short else text
