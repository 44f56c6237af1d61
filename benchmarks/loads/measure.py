"""Time one side on some loads that share a model, and print a line of JSON for each load."""

import gc
import json
import signal
import sys
import time
from dataclasses import replace
from typing import Any

import torch

from benchmarks.device import DEVICE, peak_gb
from benchmarks.loads.limit import least_seconds
from benchmarks.loads.loads import LOADS, random_model
from benchmarks.loads.sides import SIDES


class OutOfTime(BaseException):
    """Not an `Exception`, so that the engine does not catch it as a failed batch."""


def _stop(*_: Any) -> None:
    raise OutOfTime


def main(side: str, repeats: int, limit: int, names: list[str]) -> None:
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
        seconds, replies = [], []
        signal.alarm(limit)
        try:
            for _ in range(repeats):
                started = time.perf_counter()
                replies = run(LOADS[name])
                seconds.append(time.perf_counter() - started)
        except (OutOfTime, torch.OutOfMemoryError) as error:
            print(f"  {side}, {name}: {type(error).__name__}", file=sys.stderr)
        finally:
            signal.alarm(0)
        print(
            f"  {side}, {name}: {', '.join(f'{each:.2f}' for each in seconds)} s, {peak_gb():.1f} GB",
            file=sys.stderr,
            flush=True,
        )
        if seconds:
            result = {
                "seconds": min(seconds),
                "limit": limits[name],
                "peak_gb": peak_gb(),
                "replies": replies,
            }
            print(json.dumps([name, result]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
