"""What tasks share: from a reply to a grade, and statistics. Only `read_replies` loads torch, when it is called.

Each task's scorer and metrics live in the task's folder, and can be imported from here too.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inspect_steering.scorers.grading import Grade, grade
from inspect_steering.scorers.reading import read_replies

if TYPE_CHECKING:
    from inspect_steering.evals.damage.scorer import damage
    from inspect_steering.evals.detection.metrics import (
        detection_rate,
        discrimination,
        false_positive_rate,
        identification_rate,
        refusal_rate,
    )
    from inspect_steering.evals.detection.scorer import detection
    from inspect_steering.evals.elicitation.scorer import elicitation
    from inspect_steering.evals.forced_choice.scorer import forced_choice
    from inspect_steering.evals.hawthorne.scorer import hawthorne
    from inspect_steering.evals.in_context.scorer import in_context
    from inspect_steering.evals.localisation.scorer import localisation
    from inspect_steering.evals.side_effects.scorer import side_effects
    from inspect_steering.evals.source.scorer import source
    from inspect_steering.evals.transfer.scorer import transfer
    from inspect_steering.evals.window.scorer import window

__all__ = [
    "Grade",
    "damage",
    "detection",
    "detection_rate",
    "discrimination",
    "elicitation",
    "false_positive_rate",
    "forced_choice",
    "grade",
    "hawthorne",
    "identification_rate",
    "in_context",
    "localisation",
    "read_replies",
    "refusal_rate",
    "side_effects",
    "source",
    "transfer",
    "window",
]


def __getattr__(name: str) -> Any:
    """The tasks import this package, so their names are fetched on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    is_metric = name == "discrimination" or name.endswith("_rate")
    module = "detection.metrics" if is_metric else f"{name}.scorer"
    return getattr(import_module(f"inspect_steering.evals.{module}"), name)
