"""Time several ways ("sides") of running the same trials and of training, and print a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from inspect_steering.models.base import DEFAULT_BASE

TRIAL_SIDES = [
    "our_engine",
    "our_eval",
    "one_at_a_time",
    "padded_batch",
    "nnsight",
    "hf_provider",
    "instant_provider",
]
SIDES = [*TRIAL_SIDES, "original_loop", "our_paper", "our_broad"]
# These need a GPU, or another environment.
OPTIONAL_SIDES = ["audit_bf16_in_24", "audit_4bit_in_12", "vllm_lens"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--model", default=DEFAULT_BASE, help="a model of Llama's architecture")
    parser.add_argument(
        "--random-7b", action="store_true", help="use 7B random weights, and --model's tokenizer"
    )
    parser.add_argument("--concepts", type=int, default=120, help="how many held-out concepts to inject")
    parser.add_argument("--strengths", type=int, default=1, help="each adds a trial for every concept")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs; the first includes warming up")
    parser.add_argument("--limit", type=int, default=900, help="the most seconds that one side may take")
    parser.add_argument("--scaling", action="store_true", help="also run our_eval on ten times the trials")
    parser.add_argument(
        "--sides",
        nargs="+",
        default=SIDES,
        choices=SIDES + OPTIONAL_SIDES,
        metavar="SIDE",
        help=", ".join(SIDES + OPTIONAL_SIDES),
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = vars(options) | {"scratch": scratch, "tokenizer": None}
        if options.random_7b:
            settings |= {"model": f"{scratch}/model", "tokenizer": options.model}
        environment = os.environ | {"INSPECT_STEERING_CACHE": f"{scratch}/cache", "INSPECT_DISPLAY": "none"}
        failed = []
        for side in ("prepare", *options.sides):
            print(f"Running {side}", file=sys.stderr, flush=True)
            command = [sys.executable, "-m", "benchmarks.measure", side, json.dumps(settings)]
            try:
                subprocess.run(command, env=environment, timeout=options.limit, check=True)
            except subprocess.SubprocessError:
                failed.append(side)
        results = Path(scratch, "results.jsonl")
        lines = results.read_text("utf-8").splitlines() if results.exists() else []
        print_table([json.loads(line) for line in lines])
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def print_table(results: list[dict]) -> None:
    ours = {result["load"]: result["replies"] for result in results if result["side"] == "our_engine"}
    print("| load | side | n | per second: median (least to most) | peak GB | replies equal to ours |")
    print("| --- " * 6 + "|")
    for result in sorted(results, key=lambda result: result["load"]):
        rates, replies, equal = result["rates"], result["replies"], ""
        if result["side"] == "our_engine":
            equal = f"({len(set(map(tuple, replies)))} distinct)"
        elif replies[0] and result["load"] in ours:
            equal = f"{sum(a == b for a, b in zip(replies, ours[result['load']], strict=False))} of {len(replies)}"
        rate = f"{median(rates):.4g} ({min(rates):.4g} to {max(rates):.4g})"
        print(
            f"| {result['load']} | {result['side']} | {result['count']} | {rate} | {result['peak_gb']:.1f} | {equal} |"
        )


if __name__ == "__main__":
    main()
