"""Telling a report that we wrote, and may write again, from a user's file of the same name."""

import re
from pathlib import Path

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.formats.migrations import is_unsealed_markdown

# How each file starts.
_STARTS = {
    "report.html": r"(?is)<!doctype html>.{0,500}<title>Steering ",
    "report.json": r'\{\s*"format_version": \d+,.*"models":',
    "trials.csv": r"model,task,id,epoch,",
}
_SEAL = re.compile(r"\n<!-- inspect_steering (\w+) -->\n")


def sealed(markdown: str) -> str:
    """People edit this file, so it ends with a hash of what we wrote."""
    return f"{markdown}\n<!-- inspect_steering {digest(markdown)} -->\n"


def require_replaceable(folder: Path) -> None:
    files = (folder / name for name in (*_STARTS, "report.md"))
    texts = {file.name: file.read_text("utf-8-sig", "replace") for file in files if file.exists()}
    for name, text in texts.items():
        if name == "report.md":
            is_ours = text == sealed(_SEAL.split(text)[0]) or is_unsealed_markdown(texts)
        else:
            is_ours = bool(re.match(_STARTS[name], text, re.DOTALL))
        if not is_ours:
            raise SteeringError(
                f"{folder / name} was not written by this tool, or has been edited, so no report was written. "
                "Move it and repeat the command, or choose another --out."
            )
