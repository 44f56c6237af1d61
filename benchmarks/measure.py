"""Time one side and append the results to a file. It runs in its own process, so that peak memory is per side."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from benchmarks import training_sides, trial_sides
from benchmarks.device import DEVICE, peak_gb
from benchmarks.workload import PROMPTS, Workload, save_random_7b
from inspect_steering.audit import audit
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.models.base import ModelSpec
from inspect_steering.training import load_recipe
from inspect_steering.vectors.export import export_concepts

# Each is a whole audit with a few training steps, with its limit on GPU memory in GB and its quantisation.
CAPPED_AUDITS = {"audit_bf16_in_24": (24, None), "audit_4bit_in_12": (12, "4bit")}
# The CUDA context takes memory that torch does not count.
CONTEXT_GB = 0.8


def timed(run: trial_sides.Timed, repeats: int) -> dict[str, Any]:
    rates = []
    for _ in range(repeats):
        started = time.perf_counter()
        done = run()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        rates.append(len(done) / (time.perf_counter() - started))
    return {"rates": rates, "count": len(done), "replies": done, "peak_gb": peak_gb()}


def capped_audit(work: Workload, side: str) -> trial_sides.Timed:
    gigabytes, quantize = CAPPED_AUDITS[side]
    torch.cuda.set_per_process_memory_fraction((gigabytes - CONTEXT_GB) * 1e9 / torch.cuda.mem_get_info()[1])
    recipe = load_recipe("broad").replace(steps=16, validations=1)

    def run() -> list[Any]:
        report = audit(work.scratch / side, ModelSpec(name=work.model, quantize=quantize), recipe=recipe)
        counts = [task.trials for result in report.models for task in result.tasks]
        assert not any(each.missing for each in counts), counts
        return [None] * sum(each.scored for each in counts)

    return run


def main(side: str, settings: dict[str, Any]) -> None:
    concepts = list(CONCEPT_SETS["heldout"][: settings["concepts"]])
    scratch = Path(settings["scratch"])
    work = Workload(settings["model"], concepts, PROMPTS["one prompt"], settings["strengths"], scratch)
    if side == "prepare":
        if settings["tokenizer"]:
            save_random_7b(Path(work.model), settings["tokenizer"])
        export_concepts(work.scratch / "vectors.safetensors", work.base, work.concepts, work.layer)
    elif side in CAPPED_AUDITS:
        _record(work, side, "audit", capped_audit(work, side), 1)
    elif set_up := getattr(training_sides, side, None):
        _record(work, side, "training", set_up(work), settings["repeats"])
    else:
        set_up = getattr(trial_sides, side)
        for name, prompts in PROMPTS.items():
            _record(work, side, name, set_up(replace(work, prompts=prompts)), settings["repeats"])
        if side == "our_eval" and settings["scaling"]:
            tenfold = replace(work, strengths=10 * work.strengths)
            _record(work, side, "one prompt, ten times", set_up(tenfold), 1)


def _record(work: Workload, side: str, load: str, run: trial_sides.Timed, repeats: int) -> None:
    result = timed(run, repeats)
    print(f"  {load}: {', '.join(f'{rate:.4g}' for rate in result['rates'])} per second", file=sys.stderr)
    with (work.scratch / "results.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps({"side": side, "load": load, **result}), file=file)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
