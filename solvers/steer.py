"""The solver that generates one steered turn."""

from collections.abc import Sequence
from typing import Any

from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_steering.errors import SteeringError
from inspect_steering.files.settings import validated
from inspect_steering.injection import Injection, load_injections
from inspect_steering.protocol import Readouts
from inspect_steering.records import MODEL_KEY
from inspect_steering.solvers.calls import check_receipt, extra_body, make_call, require_steerable

Given = Injection | dict[str, Any] | Sequence[Injection | dict[str, Any]] | str


@solver
def steer(injection: Given | None = None, readouts: Readouts | dict[str, Any] | None = None) -> Solver:
    """Generate one turn with injections, and check the receipt. Turns before and after it are not steered.

    Args:
        injection: An injection, a list of them (empty for a clean turn) or a YAML file.
            By default, each sample's `metadata["injections"]`.
        readouts: What to measure beside the reply. By default, each sample's `metadata["readouts"]`.
    """
    fixed = None if injection is None else _parsed(injection)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        provider = require_steerable(get_model())
        injections = sample_injections(state) if fixed is None else fixed
        call = make_call(injections, sample_readouts(state, readouts))
        state = await generate(state, extra_body=extra_body(call, get_model().config))
        check_receipt(state.output, call.injections)
        state.metadata[MODEL_KEY] = provider.describe()
        if isinstance(concept := state.metadata.get("concept"), str):
            state.metadata["seen"] = provider.trained_on(concept)
        return state

    return solve


def sample_injections(state: TaskState) -> tuple[Injection, ...]:
    # A missing key must not pass for a clean trial.
    if "injections" not in state.metadata:
        raise SteeringError(
            f"Sample {state.sample_id} has no metadata['injections']. Give it a list (empty for a clean trial), "
            "or give steer() an injection."
        )
    return _parsed(state.metadata["injections"])


def sample_readouts(state: TaskState, given: Readouts | dict[str, Any] | None = None) -> Readouts:
    return validated(Readouts, given or state.metadata.get("readouts", {}), "readouts")


def _parsed(given: Given) -> tuple[Injection, ...]:
    if isinstance(given, str):
        return load_injections(given)
    entries = [given] if isinstance(given, Injection | dict) else given
    return tuple(validated(Injection, entry, "injection") for entry in entries)
