"""Making a steered call, and refusing any reply whose receipt does not match it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from anyio.from_thread import start_blocking_portal
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput, get_model

from inspect_steering.errors import SteeringError
from inspect_steering.formats.protocol import CALL_KEY, Call, Readouts, Steerable
from inspect_steering.formats.replies import receipt_of, was_too_long
from inspect_steering.injection import (
    GivenInjections,
    Injection,
    as_injections,
    vector_file_hashes,
    with_full_paths,
)

if TYPE_CHECKING:
    from inspect_steering.models.base import ModelSpec

Result = TypeVar("Result")


def run_together(calls: Iterable[Callable[[], Awaitable[Result]]]) -> list[Result]:
    """Make calls at once from plain Python, so that they share a batch."""

    async def together() -> list[Result]:
        return await asyncio.gather(*(call() for call in calls))

    # A notebook's own event loop is running already, so this one gets a thread.
    with start_blocking_portal() as portal:
        return portal.call(together)


def steered_model(base: "ModelSpec", adapter: str | Path | None = None, **model_args: Any) -> Model:
    name = f"steered/{base.name}" + (f":{adapter}" if adapter else "")
    return get_model(name, **base.model_dump(exclude={"name"}, exclude_defaults=True) | model_args)


def require_steerable(model: Model) -> Steerable:
    # Other providers ignore an injection without a word, and their replies would be scored as misses.
    if not isinstance(model.api, Steerable):
        suggestion = model.name if str(model).startswith("hf/") else "<Hub id or folder>"
        raise SteeringError(
            f"{model} cannot inject into its activations. Use an open model through the steered/ provider: "
            f"--model steered/{suggestion}"
        )
    return model.api


def make_call(
    injections: Sequence[Injection],
    readouts: Readouts | None = None,
    use_base: bool = False,
    stop_loops: bool = False,
) -> Call:
    located = with_full_paths(injections)
    return Call(
        injections=located,
        readouts=readouts or Readouts(),
        use_base=use_base,
        stop_loops=stop_loops,
        file_hashes=vector_file_hashes(located),
    )


def extra_body(call: Call, *configs: GenerateConfig) -> dict[str, Any]:
    """A call's `extra_body` replaces the configured one, so it carries what those of `configs` hold too."""
    kept = {key: value for config in configs for key, value in (config.extra_body or {}).items()}
    return kept | {CALL_KEY: call.model_dump(mode="json", exclude_defaults=True)}


def check_receipt(output: ModelOutput, injections: Sequence[Injection]) -> None:
    """Raise unless the provider did exactly these injections, and each addition that met a token added something."""
    if was_too_long(output):
        return
    applied = receipt_of(output).applied
    done = [entry.injection for entry in applied]
    if done != list(injections):
        raise SteeringError(
            f"The model made the injections {done}, and the trial asked for {list(injections)}. "
            "(-M injection cannot be combined with a solver that injects.)"
        )
    for entry in applied:
        adds = entry.injection.op == "add" and entry.injection.strength != 0
        if adds and not all(at.norm_added > 0 for at in entry.layers):
            raise SteeringError(
                f"The injection at strength {entry.injection.strength} added nothing: it was lost to rounding. "
                "Raise the strength, or use -M dtype=float32."
            )


async def steered_generate(
    model: Model,
    messages: str | list[ChatMessage],
    injections: GivenInjections = (),
    readouts: Readouts | None = None,
    config: GenerateConfig = GenerateConfig(),
    use_base: bool = False,
    stop_loops: bool = False,
) -> ModelOutput:
    """One checked, steered call, for agents and solvers of your own.

    Args:
        model: A `steered/` model.
        messages: The conversation.
        injections: An injection, a list of them or a YAML file; none for a clean call.
        readouts: What to measure beside the reply.
        config: Generation settings for this call.
        use_base: Answer with the model's adapter off.
        stop_loops: End the reply as soon as it loops.
    """
    require_steerable(model)
    call = make_call(as_injections(injections), readouts, use_base, stop_loops)
    output = await model.generate(
        messages, config=config.merge(GenerateConfig(extra_body=extra_body(call, model.config, config)))
    )
    check_receipt(output, call.injections)
    return output
