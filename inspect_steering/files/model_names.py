"""Model names, which may be folders or Hub ids."""

import re

from inspect_steering.files.paths import user_path


def locate(name: str) -> str:
    """A folder's full path if `name` is a folder, else `name` itself, a Hub id."""
    folder = user_path(name)
    return str(folder) if folder.is_dir() else name


def split_name(name: str) -> tuple[str, str | None]:
    """`BASE:ADAPTER` in its parts. A colon in the name of the base's folder, or after a drive letter, parts nothing."""
    name = name.removeprefix("steered/")
    colons = [match.start() for match in re.finditer(r"(?<!^[A-Za-z]):", name)]
    ends = [*colons, len(name)]
    end = next((end for end in reversed(ends) if user_path(name[:end]).is_dir()), ends[0])
    return name[:end], name[end + 1 :] or None
