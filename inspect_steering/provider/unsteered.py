"""Failing a sample in which steering was asked for and no token was ever steered."""

from contextlib import suppress
from weakref import WeakSet

import anyio
from inspect_ai.event import ErrorEvent, ModelEvent
from inspect_ai.hooks import BeforeModelGenerate, Hooks, SampleScoring, hooks
from inspect_ai.log import Transcript, transcript
from inspect_ai.model import get_model
from inspect_ai.util import LimitExceededError, background

from inspect_steering.errors import SteeringError
from inspect_steering.formats.protocol import Steerable
from inspect_steering.formats.replies import receipt_in, was_too_long

NEVER = "No token of this sample was ever steered"

_watched: WeakSet[Transcript] = WeakSet()


class NeverSteered(LimitExceededError):
    """Fails a sample from a hook. Inspect lets only a `LimitExceededError` out of one."""


def _fault(sample: Transcript, is_expected: bool = False) -> str | None:
    """Why the sample was never steered, or None if it was or did not ask to be.

    With `is_expected`, a sample that made no steered call at all is a fault too.
    """
    if sample.history.find_last(lambda event: receipt_in(event).has_steered):
        return None
    # A prompt past the context ran nothing, steered or not, and its output says so.
    if sample.history.find_last(lambda event: isinstance(event, ModelEvent) and was_too_long(event.output)):
        is_expected = False
    last = receipt_in(sample.history.find_last(lambda event: bool(receipt_in(event).applied)))
    for entry in (entry for entry in last.applied if not entry.has_steered):
        if entry.layers:
            return f"{NEVER}: strength {entry.injection.strength:g} was lost to rounding."
        return f"{NEVER}: none matches {entry.injection.describe_tokens()}."
    return f"{NEVER}: the audited model gave no reply." if is_expected else None


async def _require_steering(sample: Transcript) -> None:
    """Wait until the sample's solvers end, then fail the sample if nothing was steered.

    Inspect cancels background work at that point, and an error raised then becomes the sample's.
    """
    try:
        await anyio.sleep_forever()
    finally:
        if fault := _fault(sample):
            raise SteeringError(fault)


@hooks(name="unsteered", description="Fails a sample of a steered/ model in which no token was ever steered.")
class UnsteeredHook(Hooks):
    """Watches each sample's calls. It is a hook because the provider does not see cached calls."""

    async def on_before_model_generate(self, data: BeforeModelGenerate) -> None:
        if data.sample_id and data.model_name.startswith("steered/") and transcript() not in _watched:
            _watched.add(transcript())
            # A scorer's call may be the first, and by then the sample takes no more background work.
            with suppress(RuntimeError):
                background(_require_steering, transcript())

    async def on_sample_scoring(self, data: SampleScoring) -> None:
        """Check again before scoring, since a limit that ends a sample hides `_require_steering`'s error.

        Failing here skips the task's `cleanup`.
        """
        api, sample = get_model().api, transcript()
        is_expected = isinstance(api, Steerable) and api.steers_every_turn
        fault = (is_expected or sample in _watched) and _fault(sample, is_expected)
        if fault and not sample.history.find_last(lambda event: isinstance(event, ErrorEvent)):
            raise NeverSteered("custom", value=0, limit=0, message=fault)
