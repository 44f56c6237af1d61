"""Solvers that put injections on a generate call and check the receipt."""

from inspect_steering.formats.replies import features_of
from inspect_steering.solvers.calls import steered_generate
from inspect_steering.solvers.disclaimers import remove_disclaimer_direction
from inspect_steering.solvers.reference import ask_reference
from inspect_steering.solvers.steer import steer

__all__ = ["ask_reference", "features_of", "remove_disclaimer_direction", "steer", "steered_generate"]
