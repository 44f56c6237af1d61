"""Training an adapter to report injections. The adapter is then audited as one more model."""

from inspect_steering.training.recipe import Recipe, load_recipe
from inspect_steering.training.request import train

__all__ = ["Recipe", "load_recipe", "train"]
