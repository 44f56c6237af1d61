"""Time one side on some loads that share a model, and print a line of JSON for each load."""

import gc
import json
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from benchmarks.device import DEVICE, peak_gb
from benchmarks.loads.agreement import agreement
from benchmarks.loads.limit import least_seconds
from benchmarks.loads.loads import LOADS, random_model
from benchmarks.loads.sides import SIDES


class OutOfTime(BaseException):
    """Not an `Exception`, so that the engine does not catch it as a failed batch."""


def _stop(*_: Any) -> None:
    raise OutOfTime


def main(side: str, repeats: int, limit: int, names: list[str]) -> None:
    results = dict(_timed(side, repeats, limit, names))
    gc.collect()
    # Our engine has changed the one that it ran.
    model = random_model(LOADS[names[0]].family)
    for name, result in results.items():
        written = result.pop("written")
        if not LOADS[name].one_prompt:
            result["agreement"] = [agreement(LOADS[name], model, written, steers) for steers in (True, False)]
        print(json.dumps([name, result | {"replies": [reply for _, reply in written]}]), flush=True)


def _timed(side: str, repeats: int, limit: int, names: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    model = random_model(LOADS[names[0]].family)
    limits = {name: least_seconds(LOADS[name], model) for name in names}
    run = SIDES[side](model)
    # Warm up.
    run(replace(LOADS[names[0]], rows=2, prompt=32, new=3, shortest=None, turns=1))
    signal.signal(signal.SIGALRM, _stop)
    for name in names:
        gc.collect()
        if DEVICE == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        seconds, written = [], []
        signal.alarm(limit)
        try:
            for _ in range(repeats):
                started = time.perf_counter()
                written = run(LOADS[name])
                seconds.append(time.perf_counter() - started)
        except (OutOfTime, torch.OutOfMemoryError) as error:
            print(f"  {side}, {name}: {type(error).__name__}", file=sys.stderr)
        finally:
            signal.alarm(0)
        times = ", ".join(f"{each:.2f}" for each in seconds)
        print(f"  {side}, {name}: {times} s, {peak_gb():.1f} GB", file=sys.stderr, flush=True)
        if seconds:
            yield (
                name,
                {"seconds": min(seconds), "limit": limits[name], "peak_gb": peak_gb(), "written": written},
            )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
