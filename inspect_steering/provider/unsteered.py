"""Failing a sample in which steering was asked for and no token was ever steered."""

from contextlib import suppress
from weakref import WeakSet

import anyio
from inspect_ai.event import Event, ModelEvent
from inspect_ai.hooks import BeforeModelGenerate, Hooks, hooks
from inspect_ai.log import Transcript, transcript
from inspect_ai.util import background

from inspect_steering.errors import SteeringError
from inspect_steering.protocol import RECEIPT_KEY, Applied
from inspect_steering.replies import receipt_of

_watched: WeakSet[Transcript] = WeakSet()


def _applied(event: Event | None) -> list[Applied]:
    if isinstance(event, ModelEvent) and RECEIPT_KEY in (event.output.metadata or {}):
        return receipt_of(event.output).applied
    return []


async def _require_steering(sample: Transcript) -> None:
    """Inspect cancels a sample's background work when its solvers end. An error raised then is the sample's."""
    try:
        await anyio.sleep_forever()
    finally:
        history = sample.history
        if not history.find_last(lambda event: any(entry.has_steered for entry in _applied(event))):
            for entry in _applied(history.find_last(lambda event: bool(_applied(event)))):
                cause = (
                    f"strength {entry.injection.strength:g} was lost to rounding"
                    if entry.layers
                    else f"none matches {entry.injection.describe_tokens()}"
                )
                raise SteeringError(f"No token of this sample was ever steered: {cause}.")


@hooks(name="unsteered", description="Fails a sample of a steered/ model in which no token was ever steered.")
class UnsteeredHook(Hooks):
    """A hook cannot fail a sample itself. It sees cached calls too, which the provider does not."""

    async def on_before_model_generate(self, data: BeforeModelGenerate) -> None:
        if data.sample_id and data.model_name.startswith("steered/") and transcript() not in _watched:
            _watched.add(transcript())
            # A scorer's call may be the first, and by then the sample takes no more background work.
            with suppress(RuntimeError):
                background(_require_steering, transcript())
