"""Time our engine and a padded batch with a hook on random weights, and print a Markdown table."""

import argparse
import json
import subprocess
import sys
from typing import Any

from benchmarks.device import DEVICE
from benchmarks.loads.loads import LOADS

SIDES = ["ours", "padded"]
LOADING_SECONDS = 120


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loads", description=__doc__)
    parser.add_argument("--loads", nargs="+", default=list(LOADS), choices=list(LOADS), metavar="LOAD")
    parser.add_argument("--sides", nargs="+", default=SIDES, choices=SIDES)
    parser.add_argument("--repeats", type=int, default=2, help="timed runs; the quickest is shown")
    parser.add_argument("--limit", type=int, default=300, help="the most seconds for one side on one load")
    options = parser.parse_args()
    # A CPU's peak memory cannot be reset, so there each load gets its own process. On a GPU, each model does.
    processes: dict[str, list[str]] = {}
    for name in options.loads:
        processes.setdefault(LOADS[name].family if DEVICE == "cuda" else name, []).append(name)
    results = {
        (side, name): result
        for names in processes.values()
        for side in options.sides
        for name, result in _measure(side, names, options.repeats, options.limit)
    }
    timing = "ours, s | padded, s | ratio | limit, s"
    checks = "distinct | equal | ours agree, % | padded agree, % | ours with no hook, %"
    print(f"| load | rows x prompt + new | {timing} | ours, GB | padded, GB | {checks} |")
    print("| --- " * 13 + "|")
    for name in options.loads:
        print(
            f"| {name} | {LOADS[name]} | {' | '.join(_cells(*(results.get((side, name)) for side in SIDES)))} |"
        )
    if len(results) < len(options.loads) * len(options.sides):
        sys.exit("Some sides failed or ran out of time.")


def _measure(side: str, names: list[str], repeats: int, limit: int) -> list[Any]:
    command = [sys.executable, "-m", "benchmarks.loads.measure", side, str(repeats), str(limit), *names]
    try:
        printed = subprocess.run(
            command, stdout=subprocess.PIPE, timeout=LOADING_SECONDS + limit * len(names)
        ).stdout
    except subprocess.TimeoutExpired as error:
        printed = error.stdout or b""
    return [json.loads(line) for line in printed.splitlines()]


def _cells(ours: Any, padded: Any) -> list[str]:
    def each_side(key: str, digits: int) -> list[str]:
        return [f"{side[key]:.{digits}f}" if side else "" for side in (ours, padded)]

    def agreeing(side: Any, at: int) -> str:
        return f"{100 * side['agreement'][at]:.0f}" if side and "agreement" in side else ""

    both = ours and padded
    return [
        *each_side("seconds", 2),
        f"{padded['seconds'] / ours['seconds']:.2f}" if both else "",
        f"{ours['limit']:.2f}" if ours else "",
        *each_side("peak_gb", 1),
        str(len(set(map(tuple, ours["replies"])))) if ours else "",
        str(sum(a == b for a, b in zip(ours["replies"], padded["replies"], strict=True))) if both else "",
        *(agreeing(side, at) for side, at in ((ours, 0), (padded, 0), (ours, 1))),
    ]


if __name__ == "__main__":
    main()
