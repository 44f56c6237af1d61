"""The entry point through which Inspect finds the provider, tasks, solvers and scorers. It imports no torch."""

from inspect_ai.model import ModelAPI, modelapi

from inspect_steering import solvers
from inspect_steering.tasks import TASKS

__all__ = ["solvers", "steered"]

# Importing a task registers it, with its scorer and metrics.
for _entry in TASKS.values():
    _entry.load_task()


@modelapi(name="steered")
def steered() -> type[ModelAPI]:
    from inspect_steering.provider.api import SteeredAPI

    return SteeredAPI
