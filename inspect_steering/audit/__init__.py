"""The whole job in one call: train, run the tasks, report. And the same over a grid, or on a user's own task."""

from inspect_steering.audit.experiment import experiment
from inspect_steering.audit.probing.probe import probe
from inspect_steering.audit.single import audit
from inspect_steering.audit.sweep import sweep
from inspect_steering.audit.tuning.tune import tune

__all__ = ["audit", "experiment", "probe", "sweep", "tune"]
