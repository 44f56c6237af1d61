"""Where users' files are, and whether they have changed."""

import hashlib
import inspect
import json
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
MAX_TEXT_CHARACTERS = 1_000_000
# Two writes within one tick of a file system's clock leave the same time stamps. The coarsest tick is FAT's.
_CLOCK_TICK_SECONDS = 2

Arguments = ParamSpec("Arguments")
Built = TypeVar("Built")

# Inspect moves into a task file's folder while it builds the task, and has no public way to ask where it was.
_user_folder = Path.cwd()


def note_user_folder() -> None:
    """Remember the working directory. Inspect builds the model before it changes into a task's folder."""
    global _user_folder
    _user_folder = Path.cwd()


def in_user_folder(build: Callable[Arguments, Built]) -> Callable[Arguments, Built]:
    """Decorate a task so that its relative paths start at the user's working directory, not its own."""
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


def read_text(path: str | Path, most_bytes: int = MAX_TEXT_BYTES) -> str:
    file = existing_file(path)
    if (size := file.stat().st_size) > most_bytes:
        raise SteeringError(f"{path} has {size / 2**20:.1f} MiB; the limit is {most_bytes >> 20} MiB.")
    advice = f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SteeringError(advice) from error
    if "\0" in text:
        raise SteeringError(advice)
    return text


def require_unicode(content: object, source: object) -> None:
    """Raise on a lone surrogate, which a JSON or YAML escape can produce and no tokenizer accepts."""
    if half := re.search(r"[\ud800-\udfff]", text := json.dumps(content, ensure_ascii=False)):
        before = text[: half.start()][-30:]
        raise SteeringError(f"{source} has half of a character, {half[0]!a}, after {before!r}")


def cache_folder() -> Path:
    return Path(os.environ.get("INSPECT_STEERING_CACHE") or user_cache_path("inspect_steering"))


def digest(*parts: object) -> str:
    """A short, stable hash of some values or bytes."""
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
    """Yield `path`, or a temporary link to it if Inspect would misread its name as a URL."""
    if not re.search(r"[#?%*\[]|::", str(path)):
        yield path
        return
    with TemporaryDirectory(prefix="inspect_steering-") as scratch:
        link = Path(scratch, f"logs{path.suffix if path.is_file() else ''}")
        link.symlink_to(path, path.is_dir())
        yield link
