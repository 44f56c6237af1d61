"""Locking an output folder. The same command may resume in it, and any other is refused."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from inspect_steering.errors import SteeringError
from inspect_steering.files.settings import read_json
from inspect_steering.files.storage import FORMAT_VERSION, check_format, write_text

REQUEST_FILE = "request.json"


@contextmanager
def lock_output_folder(folder: Path, request: Mapping[str, Any]) -> Iterator[None]:
    """Hold `folder` for this request. Raises, and changes nothing, if it holds anyone else's work."""
    asked = json.loads(json.dumps({"format_version": FORMAT_VERSION, **request}, default=str))
    if folder.exists() and not folder.is_dir():
        raise SteeringError(f"{folder} is a file. --out takes a folder.")
    _require_same(folder, asked)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", blocking=False):
            _require_same(folder, asked)
            write_text(folder / REQUEST_FILE, json.dumps(asked, indent=2) + "\n")
            yield
    except Timeout:
        raise SteeringError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None


def _require_same(folder: Path, asked: dict[str, Any]) -> None:
    record = folder / REQUEST_FILE
    own = (record, folder / ".lock")
    if all(path in own or path.suffix == ".partial" or path.is_dir() for path in folder.rglob("*")):
        return
    if not record.exists():
        raise SteeringError(
            f"{folder} already holds other files, and nothing was changed. Choose another --out."
        )
    earlier = read_json(record)
    check_format(earlier, record)
    if changes := list(_differences(earlier, asked, "")):
        raise SteeringError(
            f"{folder} holds a run with other settings, and nothing was changed: {'; '.join(changes[:4])}. "
            "Repeat those settings, or choose another --out. A run of an earlier release needs another."
        )


def _differences(earlier: Any, asked: Any, key: str) -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(asked, dict):
        for name in {**earlier, **asked}:
            yield from _differences(earlier.get(name), asked.get(name), f"{key}.{name}".lstrip("."))
    elif earlier != asked:
        yield f"{key} was {earlier!r:.60} and is now {asked!r:.60}"
