"""Steering vectors: making them, reading them from files, and turning an injection into edits."""

from inspect_steering.vectors.controls import export_controls
from inspect_steering.vectors.export import export_concepts, export_contrast, export_feature
from inspect_steering.vectors.levels import export_levels

__all__ = ["export_concepts", "export_contrast", "export_controls", "export_feature", "export_levels"]
