"""Writing results so that a crash leaves the old state or the new one, never half of either."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from inspect_steering.errors import SteeringError, WriteError
from inspect_steering.files.paths import user_path

FORMAT_VERSION = 1


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or a folder. It becomes `target` if all goes well."""
    scratch = target.with_name(f".{target.name}.{uuid4().hex[:8]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise WriteError(
            f"Cannot write {target}: {error.strerror or error}. Free some space or choose a place that you can write "
            "to, and repeat the command."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            scratch.unlink()


def unused_path(out: str | Path) -> Path:
    if (path := user_path(out)).exists():
        raise SteeringError(f"{out} exists, and logs may refer to it. Delete it, or choose another --out.")
    return path


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as scratch:
        scratch.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode())


def check_format(stored: Mapping[str, Any], source: object) -> None:
    """Raise on a file from a later release: guessing at its meaning could misreport a result."""
    version = str(stored.get("format_version", FORMAT_VERSION))
    if not version.isdecimal() or int(version) > FORMAT_VERSION:
        raise SteeringError(
            f"{source} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade inspect_steering."
        )
