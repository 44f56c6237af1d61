"""Finding and opening Inspect's logs, of any task."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalLog, EvalSample, read_eval_log, read_eval_log_samples
from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, value_to_float

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, url_safe, user_path

SAMPLES_AT_ONCE = 16
_YES_OR_NO = ("yes", "no", "true", "false")


def is_log(file: Path) -> bool:
    """Inspect starts the name of a JSON log with its time, which tells it from other JSON."""
    return file.suffix == ".eval" or bool(
        re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d[:-]\d\d[:-]\d\d.*\.json", file.name)
    )


def log_files(log_dir: str | Path) -> list[Path]:
    """The logs in a folder, at any depth, or the one log. An unfinished one that was run again is left out."""
    path = user_path(log_dir)
    if not path.exists():
        raise SteeringError(f"No such folder: {log_dir}")
    if path.is_file():
        return [path]
    headers = {file: open_log(file, header_only=True) for file in sorted(filter(is_log, path.rglob("*")))}
    latest = {
        log.eval.task_id: file
        for file, log in sorted(
            headers.items(), key=lambda each: (each[1].eval.created, each[1].status == "success")
        )
    }
    return [
        file for file, log in headers.items() if log.status == "success" or latest[log.eval.task_id] == file
    ]


def open_log(file: Path, **options: Any) -> EvalLog:
    try:
        with url_safe(file) as safe:
            return read_eval_log(safe, **options)
    except Exception as error:
        # Skipping it could hide the very run in which a model was aware.
        raise SteeringError(f"Cannot read the log {file} ({error}). Move it out of the folder.") from error


def sample_batches(file: Path) -> Iterator[list[EvalSample]]:
    """A log's samples, enough at a time to fill a batch."""
    with url_safe(file) as safe:
        samples = read_eval_log_samples(safe, all_samples_required=False, resolve_attachments=True)
        try:
            while batch := list(islice(samples, SAMPLES_AT_ONCE)):
                yield batch
        except Exception as error:
            raise SteeringError(f"Cannot read the samples of {file} ({error}).") from error


def input_digest(sample: EvalSample) -> str:
    return digest(sample.input if isinstance(sample.input, str) else [each.text for each in sample.input])


def as_number(value: object) -> float | None:
    """As Inspect reads it, but None where Inspect would make 0 of a value that is no number."""
    if isinstance(value, str) and (
        value in (CORRECT, INCORRECT, NOANSWER, PARTIAL) or value.lower() in _YES_OR_NO
    ):
        return value_to_float()(value)
    with suppress(TypeError, ValueError):
        return number if math.isfinite(number := float(value)) else math.nan  # type: ignore[arg-type]
    return None
