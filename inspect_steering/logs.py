"""Finding and opening Inspect's logs, of any task."""

import re
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalLog, EvalSample, read_eval_log

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, url_safe, user_path


def is_log(file: Path) -> bool:
    """Inspect starts the name of a JSON log with its time, which tells it from other JSON."""
    return file.suffix == ".eval" or bool(
        re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d[:-]\d\d[:-]\d\d.*\.json", file.name)
    )


def log_files(log_dir: str | Path) -> list[Path]:
    """The logs in a folder, at any depth, or the one log."""
    path = user_path(log_dir)
    if not path.exists():
        raise SteeringError(f"No such folder: {log_dir}")
    return [path] if path.is_file() else sorted(filter(is_log, path.rglob("*")))


def open_log(file: Path, **options: Any) -> EvalLog:
    try:
        with url_safe(file) as safe:
            return read_eval_log(safe, **options)
    except Exception as error:
        # Skipping it could hide the very run in which a model was aware.
        raise SteeringError(f"Cannot read the log {file} ({error}). Move it out of the folder.") from error


def input_digest(sample: EvalSample) -> str:
    return digest(sample.input if isinstance(sample.input, str) else [each.text for each in sample.input])
