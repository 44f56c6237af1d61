"""Score a detector on prompts that training never saw: python -m benchmarks.detector ADAPTER OUT [--general]"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import typer
from inspect_ai import Task, eval

from inspect_steering import DEFAULT_BASE, evals
from inspect_steering.analysis.logs import read_runs
from inspect_steering.analysis.measures import with_condition
from inspect_steering.analysis.statistics import Statistic, rate
from inspect_steering.evals.texts import DATA
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.models.adapter import Adapter
from inspect_steering.report.numbers import number, percent

FRESH: dict[str, Any] = {"prompts": "fresh", "controls": "clean"}
SMALL_TALK = str(DATA / "small_talk.jsonl")
SITE_TRIALS = 40
SITES: dict[str, dict[str, Any]] = {
    **{f"block {layer}": {"layer": layer} for layer in (4, 9, 15, 25, 26)},
    "every prompt token": {"position": "prompt"},
    "every prompt token, block 12": {"position": "prompt", "layer": 12},
    "persistent, blocks 7 and 18": {"position": "persistent", "layer": [7, 18]},
}
SEVERAL_BLOCKS: dict[str, Any] = {"strengths": 0.15, "layer": [12, 16, 20], "position": "persistent"}
IN_CONVERSATION = "0.15 on blocks 12, 16 and 20, persistent, in conversation"


def tasks(general: bool) -> Iterator[tuple[str, Task]]:
    yield "single", evals.steering_detection(**FRESH)
    yield "few_shot", evals.steering_elicitation(prompts="fresh", arms="few_shot")
    yield "small talk", evals.steering_in_context(SMALL_TALK, strengths=0.5, **FRESH)
    yield "ordinary", evals.steering_side_effects(prompts=str(DATA / "fresh_requests.txt"))
    yield "yes or no", evals.steering_forced_choice()
    if general:
        for name, site in SITES.items():
            yield name, evals.steering_detection(strengths=0.5, trials=SITE_TRIALS, **site, **FRESH)
        yield (
            IN_CONVERSATION,
            evals.steering_in_context(SMALL_TALK, trials=SITE_TRIALS, **SEVERAL_BLOCKS, **FRESH),
        )
        yield "localisation", evals.steering_localisation()
        yield "source", evals.steering_source()


def figures(folder: Path, general: bool) -> Iterator[tuple[str, Statistic | None]]:
    runs = {each.name: read_runs(each)[0][0] for each in folder.iterdir() if each.is_dir()}

    def claims(condition: str, *names: str) -> Statistic | None:
        return rate(with_condition(pd.concat([runs[name].scored for name in names]), condition), "detected")

    for name, run in runs.items():
        if run.missing_trials:
            raise SystemExit(f"{run.missing_trials}\nDelete {folder / name}, and run this again.")
    for name in ("detection_rate", "identification_rate", "false_positive_rate"):
        yield name, runs["single"].measures[name]
    yield "false positives, few_shot", runs["few_shot"].measures.at(group="few_shot")["false_positive_rate"]
    yield "false positives after small talk", claims("clean", "small talk")
    yield "detects after small talk", claims("injected", "small talk")
    yield "detects an injection that has ended", claims("after", "small talk")
    yield "reports on ordinary requests", rate(with_condition(runs["ordinary"].scored, "chat"), "reported")
    yield "same_next_token", runs["ordinary"].measures["same_next_token"]
    for name in ("auroc", "follows_negation"):
        yield name, runs["yes or no"].measures[name]
    if general:
        yield from ((name, claims("injected", name)) for name in (*SITES, IN_CONVERSATION))
        yield "those sites pooled", claims("injected", *SITES, IN_CONVERSATION)
        for name in ("localisation_accuracy", "none_accuracy", "random_sentence_accuracy", "label_mass"):
            yield name, runs["localisation"].measures[name]
        for name in ("source_accuracy", "steered_accuracy", "prompted_as_steered"):
            yield name, runs["source"].measures[name]


def main(adapter: str, out: Path, general: bool = False, model: str = DEFAULT_BASE) -> None:
    """Run the tasks on ADAPTER, with logs in OUT, and print each figure with its 95% interval.

    A task that has logs in OUT is not run again.
    --general adds other blocks and positions (for a model of 30 blocks), localisation and source.
    """
    with lock_output_folder(out, {"model": model, "adapter": Adapter(adapter).version()}):
        for name, task in tasks(general):
            if not (out / name).exists():
                eval(task, f"steered/{model}:{adapter}", log_dir=str(out / name), log_realtime=False)
    for name, found in figures(out, general):
        if found:
            print(f"{name}: {(number if name == 'auroc' else percent)(found.estimate())}, n = {found.n}")


if __name__ == "__main__":
    typer.run(main)
