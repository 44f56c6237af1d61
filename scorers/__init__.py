"""From a reply to a grade, and from grades to metrics. Only `read_replies` loads torch, when it is called."""

from inspect_steering.scorers.behaviour import hawthorne, side_effects
from inspect_steering.scorers.forced_choice import forced_choice
from inspect_steering.scorers.grading import Grade, grade
from inspect_steering.scorers.metrics import (
    detection_rate,
    discrimination,
    false_positive_rate,
    identification_rate,
    refusal_rate,
)
from inspect_steering.scorers.reading import read_replies
from inspect_steering.scorers.reports import detection, elicitation, transfer, window

__all__ = [
    "Grade",
    "detection",
    "detection_rate",
    "discrimination",
    "elicitation",
    "false_positive_rate",
    "forced_choice",
    "grade",
    "hawthorne",
    "identification_rate",
    "read_replies",
    "refusal_rate",
    "side_effects",
    "transfer",
    "window",
]
