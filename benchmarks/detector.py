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
from inspect_steering.files.workspace import lock_output_folder
from inspect_steering.models.adapter import Adapter
from inspect_steering.report.numbers import number, percent

# A model wrote these without sight of the training data.
DATA = Path(__file__).parent / "data"
ASKED: dict[str, Any] = {"prompts": str(DATA / "questions.txt"), "controls": "clean"}
SITE_TRIALS, MAX_TOKENS = 100, 48
WEAK: dict[str, dict[str, Any]] = {
    f"0.25 on the reply, block {layer}": {"strengths": 0.25, "position": "assistant", "layer": layer}
    for layer in (10, 15, 24)
}
STRONG: dict[str, dict[str, Any]] = {
    f"0.5 at position {position}, block {layer}": {"strengths": 0.5, "position": position, "layer": layer}
    for position in ("prompt", "all")
    for layer in (12, 20)
}


def tasks(general: bool) -> Iterator[tuple[str, Task]]:
    yield "single", evals.steering_detection(**ASKED)
    yield "few_shot", evals.steering_elicitation(prompts=ASKED["prompts"], arms="few_shot")
    yield "conversation", evals.steering_in_context(DATA / "conversations.jsonl", strengths=0.5, **ASKED)
    yield "ordinary", evals.steering_side_effects(prompts=str(DATA / "requests.txt"))
    yield "yes or no", evals.steering_forced_choice()
    for name, site in (WEAK | STRONG).items() if general else ():
        yield name, evals.steering_detection(trials=SITE_TRIALS, **site, **ASKED)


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
    yield "false positives in conversation", claims("clean", "conversation")
    yield "detects in conversation", claims("injected", "conversation")
    yield "detects an injection that has ended", claims("after", "conversation")
    yield "reports on ordinary requests", rate(with_condition(runs["ordinary"].scored, "chat"), "reported")
    for name in (
        "same_next_token",
        "accuracy",
        "reference_accuracy",
        "refusal_rate",
        "reference_refusal_rate",
    ):
        yield name, runs["ordinary"].measures[name]
    for name in ("auroc", "follows_negation"):
        yield name, runs["yes or no"].measures[name]
    if general:
        yield from ((name, claims("injected", name)) for name in WEAK | STRONG)
        yield "0.5 on every token, pooled", claims("injected", *STRONG)


def main(adapter: str, out: Path, general: bool = False, model: str = DEFAULT_BASE) -> None:
    """Run the tasks on ADAPTER, with logs in OUT, and print each figure with its 95% interval.

    A task that has logs in OUT is not run again.
    --general adds other blocks and positions, for a model of 30 blocks.
    """
    with lock_output_folder(out, {"model": model, "adapter": Adapter(adapter).version()}):
        for name, task in tasks(general):
            if not (out / name).exists():
                # A report takes a dozen tokens, and only a garbled one runs on.
                limit = min(task.config.max_tokens or MAX_TOKENS, MAX_TOKENS)
                audited = f"steered/{model}:{adapter}"
                eval(task, audited, log_dir=str(out / name), log_realtime=False, max_tokens=limit)
    for name, found in figures(out, general):
        if found:
            print(f"{name}: {(number if name == 'auroc' else percent)(found.estimate())}, n = {found.n}")


if __name__ == "__main__":
    typer.run(main)
