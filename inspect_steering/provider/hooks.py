"""Inspect hooks that tell the provider when a run starts and which sample is making a call."""

from collections import Counter
from contextvars import ContextVar

from inspect_ai.hooks import Hooks, RunStart, SampleEnd, SampleStart, TaskEnd, TaskStart, hooks

from inspect_steering.console import count_sample
from inspect_steering.files.paths import digest
from inspect_steering.formats.protocol import PROBES, Probe
from inspect_steering.scorers.probing import probes_of

# The sample's id and epoch, and how often it has made each call.
_sample: ContextVar[tuple[str, Counter[str]] | None] = ContextVar("sample", default=None)


def draw_name(*call: object) -> str:
    """A label to mix into the seed, so that each sample, epoch and repeated call draws differently."""
    if not (current := _sample.get()):
        return ""
    sample, calls = current
    calls[key := digest(*call)] += 1
    return f"{sample} {calls[key]}"


@hooks(
    name="samples", description="Gives each sample of a steered/ model its own draws, and counts progress."
)
class SampleHook(Hooks):
    async def on_sample_start(self, data: SampleStart) -> None:
        _sample.set((f"{data.summary.id} {data.summary.epoch}", Counter()))

    async def on_sample_end(self, data: SampleEnd) -> None:
        count_sample()


@hooks(name="probes", description="Has a steered/ model read a `projection` scorer's probe as it replies.")
class ProbeHook(Hooks):
    def __init__(self) -> None:
        self._probes: dict[str, tuple[Probe, ...]] = {}

    async def on_task_start(self, data: TaskStart) -> None:
        self._probes[data.eval_id] = probes_of(data.spec)

    async def on_sample_start(self, data: SampleStart) -> None:
        PROBES.set(tuple(dict.fromkeys((*PROBES.get(), *self._probes.get(data.eval_id, ())))))

    async def on_task_end(self, data: TaskEnd) -> None:
        self._probes.pop(data.eval_id, None)


@hooks(name="restarts", description="Starts a steered/ model's engine anew if it stopped in an earlier run.")
class RestartHook(Hooks):
    """Lets a new run restart an engine that has stopped. Within its own run, it stays stopped."""

    async def on_run_start(self, data: RunStart) -> None:
        from inspect_steering.engine.loaded import release_failed_engines

        release_failed_engines()
