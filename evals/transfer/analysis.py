"""`steering_transfer`: its measures, its finding and its section of the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from inspect_steering.analysis.measures import Measures, by_strength, detection_and_naming, with_condition
from inspect_steering.analysis.runs import Finding, Run, TaskAnalysis
from inspect_steering.analysis.statistics import rate
from inspect_steering.formats.margins import Margins
from inspect_steering.report.figures import heat_maps
from inspect_steering.report.sections import Block, LabelledRun, Section


def measure(trials: pd.DataFrame) -> Measures:
    """Each setting is a group."""
    found = Measures({"false_positive_rate": rate(with_condition(trials, "clean"), "detected")})
    for setting, group in with_condition(trials, "injected").groupby("setting", sort=False):
        found |= by_strength(group, detection_and_naming).labelled(group=setting)
    return found


def finding(run: Run, margins: Margins) -> Finding:
    card = run.model_info.card
    text = "Each row changes one setting from the default."
    if card and (first := card.first_adapted_block):
        text += (
            f" The adapter starts at block {first}. An injection after block N passes none of its weights up to N, and "
            "one after the last block passes none at all and reaches no later token: there it is blind by construction."
        )
    return Finding(text)


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    blocks = [Block(each.label, each.finding, figure=_heat_maps(each.run.measures)) for each in runs]
    yield Section("Where does detection carry over?", blocks)


def _heat_maps(measures: Measures) -> str | None:
    rows: dict[str, Measures] = defaultdict(Measures)
    for key, each in measures.items():
        if key.group:
            rows[key.group] |= Measures({replace(key, group=None): each})
    return heat_maps(rows, {"detection_rate": "Detection", "identification_rate": "Naming"})


ANALYSIS = TaskAnalysis(
    measure,
    finding,
    columns=["setting"],
    logged=["detection_rate", "identification_rate", "false_positive_rate"],
    sets_own_injections=True,
)
