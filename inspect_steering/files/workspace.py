"""An output folder that one request owns: the same command resumes in it, and any other is refused."""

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
RESULTS = ("logs", "report.html", "report.md", "report.json", "trials.csv")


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
            if version := _require_same(folder, asked):
                _set_aside(folder, folder / f"version-{version}")
            write_text(folder / REQUEST_FILE, json.dumps(asked, indent=2) + "\n")
            yield
    except Timeout:
        raise SteeringError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None


def _set_aside(folder: Path, place: Path) -> None:
    """Keep the results of older trials whole, beside the new ones. The adapter stays in use."""
    place.mkdir(exist_ok=True)
    for name in RESULTS:
        if (folder / name).exists():
            (folder / name).rename(place / name)


def _require_same(folder: Path, asked: dict[str, Any]) -> int | None:
    """Returns the version of the folder's trials, if the same request has newer ones by now."""
    record = folder / REQUEST_FILE
    own = (record, folder / ".lock")
    if all(path in own or path.suffix == ".partial" or path.is_dir() for path in folder.rglob("*")):
        return None
    if not record.exists():
        raise SteeringError(
            f"{folder} already holds other files, and nothing was changed. Choose another --out."
        )
    earlier = read_json(record)
    check_format(earlier, record)
    version = earlier.get("trials", {}).get("version", 1)
    is_outdated = version < asked.get("trials", {}).get("version", 1)
    if is_outdated:
        earlier["trials"] = asked["trials"]
    if changes := list(_differences(earlier, asked, "")):
        raise SteeringError(
            f"{folder} holds a run with other settings, and nothing was changed: {'; '.join(changes[:4])}. "
            "Repeat those settings, or choose another --out."
        )
    return version if is_outdated else None


def _differences(earlier: Any, asked: Any, key: str) -> Iterator[str]:
    if isinstance(earlier, dict) and isinstance(asked, dict):
        for name in {**earlier, **asked}:
            yield from _differences(earlier.get(name), asked.get(name), f"{key}.{name}".lstrip("."))
    elif earlier != asked:
        yield f"{key} was {earlier!r:.60} and is now {asked!r:.60}"
