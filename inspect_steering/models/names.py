"""Model names, which may be folders or Hub ids."""

import re

from inspect_steering.files.paths import user_path


def locate(name: str) -> str:
    """A folder's full path if `name` is a folder, else `name` itself, a Hub id."""
    folder = user_path(name)
    return str(folder) if folder.is_dir() else name


def split_name(name: str) -> tuple[str, str | None]:
    """Split `BASE:ADAPTER`. A colon in the base's folder name, or after a drive letter, does not split."""
    name = name.removeprefix("steered/")
    colons = [match.start() for match in re.finditer(r"(?<!^[A-Za-z]):", name)]
    ends = [*colons, len(name)]
    end = next((end for end in reversed(ends) if user_path(name[:end]).is_dir()), ends[0])
    return name[:end], name[end + 1 :] or None
