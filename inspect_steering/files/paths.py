"""Where users' files are, and whether they have changed."""

import hashlib
import inspect
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from functools import lru_cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

from platformdirs import user_cache_path

from inspect_steering.errors import SteeringError

MAX_TEXT_BYTES = 50 * 2**20
# Two writes within one tick of a file system's clock leave the same time stamps. The coarsest tick is FAT's.
_CLOCK_TICK_SECONDS = 2

Arguments = ParamSpec("Arguments")
Built = TypeVar("Built")

# Inspect moves into a task file's folder while it builds the task, and has no public way to ask where it was.
_user_folder = Path.cwd()


def note_user_folder() -> None:
    """Remember where the user stands. Inspect builds the model before it moves."""
    global _user_folder
    _user_folder = Path.cwd()


def in_user_folder(build: Callable[Arguments, Built]) -> Callable[Arguments, Built]:
    """Make a task find its arguments' files where the user stands, when Inspect runs it from its file."""
    task_folder = Path(inspect.getfile(build)).resolve().parent

    @wraps(build)
    def build_there(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Built:
        with chdir(_user_folder) if Path.cwd() == task_folder else nullcontext():
            return build(*args, **kwargs)

    return build_there


def user_path(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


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
    if time.time() - status.st_ctime < _CLOCK_TICK_SECONDS:
        return _content_digest(path)
    return _settled_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _settled_digest(path: Path, *stamps: int) -> str:
    return _content_digest(path)


def _content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@contextmanager
def url_safe(path: Path) -> Iterator[Path]:
    """A way to the same file or folder that Inspect, which makes URLs of paths, does not misread."""
    if not re.search(r"[#?%*\[]|::", str(path)):
        yield path
        return
    with TemporaryDirectory(prefix="inspect_steering-") as scratch:
        link = Path(scratch, f"logs{path.suffix if path.is_file() else ''}")
        link.symlink_to(path, path.is_dir())
        yield link
