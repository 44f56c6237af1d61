"""The whole job in one call: train, run the tasks, report. And the same over a grid."""

from inspect_steering.audit.single import audit
from inspect_steering.audit.sweep import sweep

__all__ = ["audit", "sweep"]
