"""The entry point through which Inspect finds the provider, tasks, solvers and scorers. It imports no torch."""

from inspect_ai.model import ModelAPI, modelapi

from inspect_steering import evals, scorers, solvers

__all__ = ["evals", "scorers", "solvers", "steered"]


@modelapi(name="steered")
def steered() -> type[ModelAPI]:
    from inspect_steering.provider.api import SteeredAPI

    return SteeredAPI
