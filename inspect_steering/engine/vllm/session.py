"""One base model on vLLM: its server, its adapters, and the rows that are under way."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from inspect_steering.engine.loading import choose_dtype
from inspect_steering.engine.vllm.lora import VllmLora, lora_arguments, read_lora
from inspect_steering.engine.vllm.messages import Started
from inspect_steering.engine.vllm.process import ServerProcess
from inspect_steering.engine.vllm.runs import VllmRun
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.formats.protocol import MAX_CONNECTIONS
from inspect_steering.models.base import ModelSpec

_sessions: "WeakSet[Session]" = WeakSet()


class Session:
    """A vLLM server that starts on first use. Engines that differ only in batching or chat share one.

    The base's rows run beside an adapter's. Adapters take turns.

    Attributes:
        active: The adapter that rows get if they name none.
        failure: Why the server stopped. It then stays stopped, so that a run cannot go on with a gap in it.
    """

    def __init__(self, base: ModelSpec) -> None:
        self._base = base
        self.lock = threading.RLock()
        self.active: str | None = None
        self.failure: SteeringError | None = None
        self._server: ServerProcess | None = None
        self._started: Started | None = None
        self._loras: dict[str, VllmLora] = {}
        self._checked: set[str] = set()
        self._in_place: str | None = None
        self._waiting: list[VllmRun] = []
        self._running: dict[str, VllmRun] = {}
        _sessions.add(self)

    @property
    def started(self) -> Started:
        return self._start_if_stopped()

    def _start_if_stopped(self) -> Started:
        if self._started is None:
            base = self._base
            arguments = {
                "model": base.name,
                "dtype": choose_dtype(base),
                # vLLM would run 128 rows at once, and refuses more rows than a step has tokens.
                "max_num_seqs": min(MAX_CONNECTIONS, base.max_num_batched_tokens or MAX_CONNECTIONS),
                **base.hub_options,
                **base.vllm_options,
                **lora_arguments(self._loras.values()),
            }
            if not Path(base.name).is_dir():
                arguments["revision"] = base.version()
            if not (base.gpu_memory_utilization or base.kv_cache_memory_bytes):
                # It will take nearly all of each GPU.
                for other in set(_sessions) - {self}:
                    other._stop_if_idle()
            self._started = self._call("start", arguments, base.shape()[0])
        return self._started

    def call(self, method: str, *arguments: Any) -> Any:
        self._start_if_stopped()
        return self._call(method, *arguments)

    def _call(self, method: str, *arguments: Any) -> Any:
        if self.failure:
            raise SteeringError(self.failure)
        self._server = self._server or ServerProcess()
        try:
            return self._server.call(method, *arguments)
        except SteeringError as error:
            self.failure = error
            raise
        except BaseException:
            # Its answer is still to come, and the next call would take that for its own.
            self.stop()
            raise

    def stop(self) -> None:
        """Stop the server. Rows that were running are queued again, for when it restarts."""
        if self._server:
            self._server.stop()
        self._server = self._started = self._in_place = None
        self._waiting, self._running = [*self._running.values(), *self._waiting], {}

    def _stop_if_idle(self) -> None:
        if self.lock.acquire(blocking=False):
            try:
                if not (self._waiting or self._running):
                    self.stop()
            finally:
                self.lock.release()

    def expect(self, folder: Path, version: str) -> str:
        """Register an adapter and return its name. This stops vLLM if it was started without room for it."""
        name = digest(str(folder), version)
        if name not in self._loras:
            room = lora_arguments(self._loras.values())
            self._loras[name] = read_lora(self._base, folder)
            if self._started and lora_arguments(self._loras.values()) != room:
                self.stop()
        return name

    def load(self, folder: Path, version: str) -> str:
        name = self.expect(folder, version)
        if name not in self._checked:
            while self._is_in_use():
                self.step()
            self._put_in_place(name)
        return name

    @contextmanager
    def using(self, name: str | None) -> Iterator[None]:
        previous, self.active = self.active, name
        try:
            yield
        finally:
            self.active = previous

    def switch_to(self, name: str | None) -> None:
        self.active = name

    def add(self, runs: Iterable[VllmRun]) -> None:
        self._waiting += runs

    def cancel(self, runs: list[VllmRun]) -> None:
        self._waiting = [run for run in self._waiting if run not in runs]
        if keys := [run.key for run in runs if self._running.pop(run.key, None)]:
            self.call("finish", keys)

    def step(self) -> None:
        """One step of vLLM. Each row that it finishes `is_done`."""
        reasoning = {key: run.row.reasoning for key, run in self._running.items() if run.row.reasoning}
        new = {run.key: run.submission() for run in self._admit()}
        tokens, refusals = self.call("step", new, reasoning)
        for key, reason in refusals.items():
            run = self._running.pop(key)
            run.is_done, run.error = True, SteeringError(f"engine=vllm cannot run this call: {reason}")
        if ended := [key for key, sampled in tokens.items() if self._running[key].take(sampled)]:
            for key, parts in zip(ended, self.call("finish", ended), strict=True):
                self._running.pop(key).settle(parts, self._base.tensor_parallel_size or 1)

    def _admit(self) -> list[VllmRun]:
        wanted = next((run.adapter for run in self._waiting if run.adapter), None)
        if wanted and wanted != self._in_place and not self._is_in_use():
            self._put_in_place(wanted)
        admitted, waiting, self._waiting = [], self._waiting, []
        for run in waiting:
            has_room = len(self._running) < (run.engine.base.batch_size or len(self._running) + 1)
            if has_room and run.adapter in (None, self._in_place):
                self._running[run.key] = run
                admitted.append(run)
            else:
                self._waiting.append(run)
        return admitted

    def _is_in_use(self) -> bool:
        return any(run.adapter for run in self._running.values())

    def _put_in_place(self, name: str) -> None:
        lora, number = self._loras[name], 1 + list(self._loras).index(name)
        found = self.call("switch_adapter", number, name, str(lora.folder))
        self._in_place = name
        lora.require_in_place(found, self.started.dtype)
        self._checked.add(name)
