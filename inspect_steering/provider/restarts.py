"""An engine that has stopped fails the rest of its run. The next run starts it anew."""

from inspect_ai.hooks import Hooks, RunStart, hooks


@hooks(name="restarts", description="Starts a steered/ model's engine anew if it stopped in an earlier run.")
class RestartHook(Hooks):
    async def on_run_start(self, data: RunStart) -> None:
        from inspect_steering.engine.engine import release_failed_engines

        release_failed_engines()
