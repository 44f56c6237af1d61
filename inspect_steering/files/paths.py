"""Where users' files are, and whether they have changed."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

from inspect_steering.errors import SteeringError

MAX_TEXT_BYTES = 50 * 2**20

_TASK_FOLDER = (Path(__file__).parent.parent / "evals").resolve()
_user_folder = Path.cwd()


def user_folder() -> Path:
    """Where the user stands. Inspect moves into a task file's folder while it builds the task."""
    global _user_folder
    here = Path.cwd()
    if not (here == _TASK_FOLDER or (here / "steering_detection.py").is_file()):
        _user_folder = here
    return _user_folder


def user_path(path: str | Path) -> Path:
    return (user_folder() / Path(path).expanduser()).resolve()


def existing_file(path: str | Path) -> Path:
    found = user_path(path)
    if not found.is_file():
        raise SteeringError(f"No such file: {path} (looked for {found}).")
    return found


def read_text(path: str | Path) -> str:
    file = existing_file(path)
    if (size := file.stat().st_size) > MAX_TEXT_BYTES:
        raise SteeringError(f"{path} has {size / 2**20:.0f} MiB; the limit is {MAX_TEXT_BYTES >> 20} MiB.")
    advice = f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SteeringError(advice) from error
    if "\0" in text:
        raise SteeringError(advice)
    return text


def cache_folder() -> Path:
    return Path(os.environ.get("INSPECT_STEERING_CACHE") or user_cache_path("inspect_steering"))


def digest(*parts: object) -> str:
    """A short, stable name for some values or bytes."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
    return hasher.hexdigest()[:16]


def file_digest(path: Path) -> str:
    status = path.stat()
    return _content_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _content_digest(path: Path, *stamps: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
