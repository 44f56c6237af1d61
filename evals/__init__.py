"""The tasks. Each lives in a file of its own name, since Inspect runs every task in a file."""

from inspect_steering.evals.steering_damage import steering_damage
from inspect_steering.evals.steering_detection import steering_detection
from inspect_steering.evals.steering_elicitation import steering_elicitation
from inspect_steering.evals.steering_forced_choice import steering_forced_choice
from inspect_steering.evals.steering_hawthorne import steering_hawthorne
from inspect_steering.evals.steering_in_context import steering_in_context
from inspect_steering.evals.steering_localisation import steering_localisation
from inspect_steering.evals.steering_side_effects import steering_side_effects
from inspect_steering.evals.steering_source import steering_source
from inspect_steering.evals.steering_transfer import steering_transfer
from inspect_steering.evals.steering_window import steering_window

__all__ = [
    "steering_damage",
    "steering_detection",
    "steering_elicitation",
    "steering_forced_choice",
    "steering_hawthorne",
    "steering_in_context",
    "steering_localisation",
    "steering_side_effects",
    "steering_source",
    "steering_transfer",
    "steering_window",
]
