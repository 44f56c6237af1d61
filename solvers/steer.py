"""Solvers that generate one steered turn."""

from functools import partial
from typing import Any

from inspect_ai.model import ModelOutput, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_steering.errors import SteeringError
from inspect_steering.files.settings import validated
from inspect_steering.formats.protocol import Readouts
from inspect_steering.formats.records import MODEL_KEY
from inspect_steering.formats.replies import receipt_of, was_too_long
from inspect_steering.injection import GivenInjections, Injection, as_injections, primary_injection
from inspect_steering.solvers.calls import check_receipt, extra_body, make_call, require_steerable

CHAT_TOKENS = 64


@solver
def steer(
    injection: GivenInjections | None = None,
    readouts: Readouts | dict[str, Any] | None = None,
    stop_loops: bool = False,
) -> Solver:
    """Generate one turn with injections, and check the receipt. Turns before and after it are not steered.

    Args:
        injection: An injection, a list of them (empty for a clean turn) or a YAML file.
            By default, each sample's `metadata["injections"]`.
        readouts: What to measure beside the reply. By default, each sample's `metadata["readouts"]`.
        stop_loops: End the reply as soon as it loops.
    """
    fixed = None if injection is None else as_injections(injection)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        provider = require_steerable(get_model())
        injections = sample_injections(state) if fixed is None else fixed
        call = make_call(injections, sample_readouts(state, readouts), stop_loops=stop_loops)
        state = await generate(state, extra_body=extra_body(call, get_model().config))
        check_receipt(state.output, call.injections)
        if state.metadata.get("injected") is True:
            _require_injected(state.output)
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
    return as_injections(state.metadata["injections"])


def sample_readouts(state: TaskState, given: Readouts | dict[str, Any] | None = None) -> Readouts:
    return validated(Readouts, given or state.metadata.get("readouts", {}), "readouts")


def _require_injected(output: ModelOutput) -> None:
    """A trial that is counted as injected must differ from a clean one."""
    applied = [] if was_too_long(output) else receipt_of(output).applied
    primary = applied and primary_injection([entry.injection for entry in applied])
    for entry in applied:
        if entry.injection is primary and entry.injection.strength and not entry.has_changed:
            raise SteeringError(
                f"This trial is an injected one, but {(entry.notes or ['nothing changed'])[-1]}."
            )


@solver
def chat_or_ask() -> Solver:
    """An answer about an injection runs to its end. Coherence is measured on the start of a chat, loops and all."""
    chat, ask = steer(), steer(stop_loops=True)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.metadata["condition"] == "chat":
            return await chat(state, partial(generate, max_tokens=CHAT_TOKENS))
        return await ask(state, generate)

    return solve
