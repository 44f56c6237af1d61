"""Gathering concurrent calls into batches, on one worker thread for each base."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from inspect_ai.model import ModelOutput

from inspect_steering.base import ModelSpec
from inspect_steering.engine.engine import get_engine
from inspect_steering.provider.job import Job
from inspect_steering.provider.jobs import run_jobs

POLL_SECONDS = 0.01
# The longest wait for more calls, counted from the last one that came.
PATIENCE_SECONDS = 0.5
# Inspect scores and logs a batch's samples before it starts many new ones, so each of them adds to the wait.
PATIENCE_PER_REPLY = 0.02


class Batcher:
    def __init__(self, base: ModelSpec) -> None:
        self._base = base
        self._waiting: list[tuple[Job, Future[ModelOutput]]] = []
        self._last_size = 0
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "inspect_steering")

    def submit(self, job: Job) -> Future[ModelOutput]:
        future: Future[ModelOutput] = Future()
        with self._lock:
            self._waiting.append((job, future))
            if len(self._waiting) == 1:
                self._worker.submit(self._serve)
        return future

    def _serve(self) -> None:
        self._let_calls_gather()
        with self._lock:
            taken, self._waiting = self._waiting, []
        self._last_size = len(taken)
        futures = {job: future for job, future in taken if future.set_running_or_notify_cancel()}
        try:
            engine = get_engine(self._base)
            with engine.lock:
                for job, result in run_jobs(engine, list(futures)):
                    future = futures.pop(job)
                    future.set_exception(result) if isinstance(result, Exception) else future.set_result(
                        result
                    )
        except BaseException as error:
            # Whatever stopped the engine, every caller must hear of it and none may wait for ever.
            failure = (
                error if isinstance(error, Exception) else RuntimeError(f"The engine stopped: {error!r}")
            )
            for future in futures.values():
                future.set_exception(failure)

    def _let_calls_gather(self) -> None:
        """Wait until Inspect falls idle. While it is busy it is making more calls, and holds the GIL."""
        count, last_arrival = 0, time.monotonic()
        patience = PATIENCE_SECONDS + PATIENCE_PER_REPLY * self._last_size
        while time.monotonic() - last_arrival < patience:
            used = time.process_time()
            time.sleep(POLL_SECONDS)
            if len(self._waiting) > count:
                count, last_arrival = len(self._waiting), time.monotonic()
            elif time.process_time() - used < POLL_SECONDS / 5:
                return


@cache
def batcher_for(base: ModelSpec) -> Batcher:
    return Batcher(base)
