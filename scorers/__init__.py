"""The tasks' Inspect scorers and metrics, and the reader of replies. Torch loads only when a reply is read."""

from inspect_steering.scorers.behaviour import damage, hawthorne, side_effects, window
from inspect_steering.scorers.choices import forced_choice, localisation, source
from inspect_steering.scorers.metrics import (
    detection_rate,
    discrimination,
    false_positive_rate,
    identification_rate,
    refusal_rate,
)
from inspect_steering.scorers.probing import projection
from inspect_steering.scorers.reader.reading import read_replies
from inspect_steering.scorers.reader.rules import Grade, grade
from inspect_steering.scorers.replies import detection, elicitation, in_context, transfer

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
    "projection",
    "read_replies",
    "refusal_rate",
    "side_effects",
    "source",
    "transfer",
    "window",
]
