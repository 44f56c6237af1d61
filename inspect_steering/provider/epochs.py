"""The epoch of the sample that is making a call. Inspect tells that to hooks, and not to providers."""

from contextvars import ContextVar

from inspect_ai.hooks import Hooks, SampleStart, hooks

_epoch = ContextVar("epoch", default=1)


def current_epoch() -> int:
    return _epoch.get()


@hooks(name="epochs", description="Makes each epoch of a seeded steered/ model a draw of its own.")
class EpochHook(Hooks):
    async def on_sample_start(self, data: SampleStart) -> None:
        _epoch.set(data.summary.epoch)
