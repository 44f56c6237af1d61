"""Serving concurrent calls together, on one worker thread for each base."""

import threading
import time
import weakref
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from inspect_ai.model import ModelOutput

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.loaded import get_engine
from inspect_steering.formats.protocol import MAX_CONNECTIONS
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.threads import release_helper_threads
from inspect_steering.provider.job import Job
from inspect_steering.provider.jobs import JobResult, Runner

POLL_SECONDS = 0.01
# The longest wait for more calls, counted from the last one that came.
PATIENCE_SECONDS = 0.5
# Inspect scores and logs a batch's samples before it starts many new ones, so each of them adds to the wait.
PATIENCE_PER_REPLY = 0.02
# How long a batcher holds the engine's lock before it lets another take it.
TURN_SECONDS = 2
# After this long without a call, the prefix cache gives its memory back.
CACHE_SECONDS = 120


class Batcher:
    """Queues calls for one base model. They join the running batch, or leave if cancelled, between steps."""

    def __init__(self, base: ModelSpec) -> None:
        self._base = base
        self._waiting: list[Job] = []
        self._cancelled: set[Job] = set()
        self._futures: dict[Job, Future[ModelOutput]] = {}
        self._is_serving = False
        self._answered = 0
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "inspect_steering")
        self._release: threading.Timer | None = None

    def submit(self, job: Job) -> Future[ModelOutput]:
        future: Future[ModelOutput] = Future()
        future.add_done_callback(lambda _: self._forget(job))
        with self._lock:
            self._futures[job] = future
            self._waiting.append(job)
            if not self._is_serving:
                self._is_serving = True
                release_helper_threads()
                self._worker.submit(self._serve)
        return future

    def _forget(self, job: Job) -> None:
        with self._lock:
            if self._futures.pop(job).cancelled():
                self._cancelled.add(job)

    def _serve(self) -> None:
        if self._release:
            self._release.cancel()
        engine = None
        try:
            self._let_calls_gather()
            engine = get_engine(self._base)
            with engine.lock:
                runner = Runner(engine)
            while self._has_work(runner):
                with engine.lock, engine.adapters.using(None):
                    self._take_turn(runner)
                # Lets in another engine that shares the weights.
                time.sleep(0.001)
            release_helper_threads()
            self._release = threading.Timer(CACHE_SECONDS, _release_cache, [weakref.ref(engine)])
            self._release.daemon = True
            self._release.start()
        except BaseException as error:
            # Whatever stopped the engine, every caller must hear of it and none may wait for ever.
            failure = (
                error if isinstance(error, Exception) else RuntimeError(f"The engine stopped: {error!r}")
            )
            if engine:
                engine.release_cache(even_if_busy=True)
            with self._lock:
                jobs, self._waiting, self._is_serving = list(self._futures), [], False
            self._answer((job, failure) for job in jobs)

    def _has_work(self, runner: Runner) -> bool:
        with self._lock:
            self._is_serving = bool(self._waiting) or runner.is_busy
            return self._is_serving

    def _take_turn(self, runner: Runner) -> None:
        end = time.monotonic() + TURN_SECONDS
        while time.monotonic() < end and (self._waiting or runner.is_busy):
            if self._answered and not runner.scheduler.is_running:
                self._let_calls_gather()
            with self._lock:
                jobs, cancelled = [job for job in self._waiting if job in self._futures], self._cancelled
                self._waiting, self._cancelled = [], set()
            if cancelled:
                runner.cancel(cancelled)
            if jobs:
                self._answer(runner.add(jobs))
            self._answer(runner.step())

    def _answer(self, outcomes: Iterable[JobResult]) -> None:
        # Build every result before setting any: once Inspect wakes, it holds the GIL.
        for job, result in list(outcomes):
            self._answered += 1
            if (future := self._futures.get(job)) and future.set_running_or_notify_cancel():
                future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)

    def _let_calls_gather(self) -> None:
        """Wait until Inspect falls idle. While it is busy it is making more calls, and holds the GIL."""
        count, last_arrival = 0, time.monotonic()
        patience = PATIENCE_SECONDS + PATIENCE_PER_REPLY * min(self._answered, MAX_CONNECTIONS)
        self._answered = 0
        while time.monotonic() - last_arrival < patience:
            used = time.process_time()
            time.sleep(POLL_SECONDS)
            if len(self._waiting) > count:
                count, last_arrival = len(self._waiting), time.monotonic()
            elif time.process_time() - used < POLL_SECONDS / 5:
                return


def _release_cache(held: "weakref.ref[Engine]") -> None:
    if engine := held():
        with engine.lock:
            engine.release_cache()


@cache
def batcher_for(base: ModelSpec) -> Batcher:
    return Batcher(base)
