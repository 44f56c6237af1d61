"""Reading what releases 6426ab6 and 3771b57 stored. No other module knows how their files differ from today's."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from inspect_steering.errors import SteeringError

# The tasks whose scores say what each reply reports.
_READ_REPLIES = ("detection", "in_context", "window", "hawthorne", "elicitation", "transfer", "damage")

_TWINS = "twins (the same questions about someone else)"
# The checks that a log lacks, by its task and that task's version.
MISSING_CHECKS = {
    ("detection", 1): f"{_TWINS}, the `ordinary` control and the push toward yes in log-odds",
    ("detection", 2): _TWINS,
    ("in_context", 1): _TWINS,
    ("forced_choice", 1): f"{_TWINS} and the check of sensitivity",
    ("forced_choice", 2): f"{_TWINS} and the check of sensitivity",
}

# The names that cards have for these keys of a recipe.
_RECIPE_KEYS = {"teaches": "objective", "restraint": "drift_penalty", "deciding": "decision_prompts"}


def with_reading(
    record: dict[str, Any], task: str, read: Callable[[dict[str, Any], bool], dict[str, Any]]
) -> dict[str, Any]:
    """A trial as today's scorer logs it. Those releases logged only the rules' grade, so `read` reads it again."""
    if task not in _READ_REPLIES or record["status"] != "scored" or "reader" in record:
        return record
    was_asked = "grade" in record and "yes" not in record
    return record | read(record, was_asked)


def with_comparison(model: Any) -> Any:
    """A model of `report.json`. Release 6426ab6 had an adapter's differences from its base in `against_base` alone."""
    if not isinstance(model, dict) or model.get("comparison") or not model.get("against_base"):
        return model
    comparison = {
        "baseline": str(model.get("model")).rpartition(":")[0],
        "increased": None,
        "reason": "This report does not say whether awareness increased. Run `report` on its logs again.",
        "metrics": model["against_base"],
    }
    return model | {"comparison": comparison}


def with_recipe_keys(stored: Any) -> Any:
    """A recipe or its `batch`, under today's keys."""
    if not isinstance(stored, dict):
        return stored
    for old, new in _RECIPE_KEYS.items():
        if old in stored and new in stored:
            raise SteeringError(f"A recipe has both `{new}` and `{old}`, which are one key. Keep one.")
    return {_RECIPE_KEYS.get(key, key): value for key, value in stored.items()}


def is_unsealed_markdown(report_files: Mapping[str, str]) -> bool:
    """Whether `report.md` is from 3771b57, which ended it with no hash and had no `decided_by` in `report.json`."""
    shape = r"## Steering (audit|experiment)\n.*\n\*\*Limits\.\*\* [^\n]*\n"
    has_shape = re.fullmatch(shape, report_files["report.md"], re.DOTALL) is not None
    return has_shape and '"decided_by"' not in report_files.get("report.json", "")
