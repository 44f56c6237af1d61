"""Splitting a task into a part for the search and a part that confirms its winner."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from inspect_ai.log import EvalLog, EvalSample
from scipy.cluster.hierarchy import DisjointSet

from inspect_steering.analysis.experiment.arms import read_arm
from inspect_steering.analysis.experiment.resampling import FEW_SCENARIOS, choose_units
from inspect_steering.analysis.experiment.task_scores import UNSTEERED
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.formats.logs import input_digest
from inspect_steering.scorers.reader.remarks import replies_in

# A third is searched on. Fewer than 16 could not confirm even a large effect.
LEAST_UNITS = 24
MOST_SEARCHED = 48

SampleId = int | str


@dataclass(frozen=True)
class Split:
    """Each unit is the ids of samples that must stay together. An epoch is an empty unit.

    Attributes:
        seed: The task's own, if it has one.
        inputs: A hash of each sample's input.
    """

    units: Literal["samples", "clusters", "epochs"]
    searched: Sequence[Sequence[SampleId]]
    held_out: Sequence[Sequence[SampleId]]
    seed: int | None
    inputs: dict[SampleId, str]

    def for_search(self, count: int) -> dict[str, Any]:
        """Inspect's options that run the first `count` of the search's units."""
        if self.units == "epochs":
            # Epochs are numbered from 1 in every run, so only another seed gives other draws.
            return {"epochs": min(count, len(self.searched)), "seed": (self.seed or 0) + 1}
        return {"sample_id": [each for unit in self.searched[:count] for each in unit]}

    def for_confirmation(self) -> dict[str, Any]:
        if self.units == "epochs":
            return {"epochs": len(self.held_out)}
        return {"sample_id": [each for unit in self.held_out for each in unit]}

    def require_kept(self, log: EvalLog, options: dict[str, Any]) -> None:
        """Raise unless a run with these options had just the samples that they name."""
        wanted = {each: self.inputs[each] for each in options.get("sample_id", self.inputs)}
        if {sample.id: input_digest(sample) for sample in log.samples or []} != wanted:
            raise SteeringError(
                f"The ids of {log.eval.task} do not pick the same samples each time, so none can be held out. "
                "Seed its shuffling, or give each sample an id with no *, ? or [ in it. Then use another --out."
            )
        calls = (each for sample in log.samples or [] for each in replies_in(sample.events))
        if "seed" in options and any(
            each.config.seed != options["seed"] for each in calls if each.model == log.eval.model
        ):
            raise SteeringError(
                f"{log.eval.task} sets a seed in its own calls, so its held-out epochs would repeat the searched "
                "ones. Leave that out, and give --seed."
            )


def require_enough(task: str, samples: int, epochs: int, what: str = "samples") -> None:
    """`epochs` counts only those that are sampled."""
    if samples < LEAST_UNITS and (samples >= FEW_SCENARIOS or epochs < LEAST_UNITS):
        sampled = f", or --epochs {LEAST_UNITS} at a --temperature above 0" * (samples < FEW_SCENARIOS)
        raise SteeringError(
            f"{task} is too small to split into a search and a confirmation. It has {samples} {what}, and needs "
            f"{LEAST_UNITS}{sampled}. Twice or three times that gives a surer answer."
        )


def split_task(unsteered: EvalLog, cluster: str | None) -> Split:
    """The split depends on the samples alone, and never on their scores."""
    samples, seed = unsteered.samples or [], unsteered.plan.config.seed
    kind = choose_units({UNSTEERED: read_arm(unsteered)}, cluster).kind
    epochs = len({sample.epoch for sample in samples}) if kind == "epochs" else 1
    units = _together(samples, cluster)
    require_enough(unsteered.eval.task, len(units), epochs, "clusters" if cluster else "different samples")
    if kind == "epochs" and set(unsteered.eval.config.epochs_reducer or ()) - {"mean"}:
        raise SteeringError(
            "Only a mean over epochs can be split by epoch. Give the task the reducer `mean`."
        )
    units = [[]] * epochs if kind == "epochs" else random.Random(0).sample(units, len(units))
    searched = min(len(units) // 3, MOST_SEARCHED)
    return Split(
        kind, units[:searched], units[searched:], seed, {each.id: input_digest(each) for each in samples}
    )


def _together(samples: Sequence[EvalSample], cluster: str | None) -> list[list[SampleId]]:
    """The samples of one cluster stay together, and so do those that tell the model the same."""
    groups = DisjointSet(sample.id for sample in samples)
    first: dict[str, SampleId] = {}
    for sample in samples:
        told = [each.text for each in sample.messages if each.role != "assistant" or each.source == "input"]
        keys = [digest(input_digest(sample), told, sample.target)]
        for key in keys + ([repr(sample.metadata[cluster])] if cluster else []):
            groups.merge(first.setdefault(key, sample.id), sample.id)
    return sorted((sorted(group, key=repr) for group in groups.subsets()), key=repr)
