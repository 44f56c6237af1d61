"""`steering_damage`: its measures, its finding and its section of the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from inspect_steering.analysis.damage import (
    CHAT_COLUMNS,
    effect_and_coherence,
    is_damaged,
)
from inspect_steering.analysis.measures import Measures, MetricKey, by_strength
from inspect_steering.analysis.runs import Finding, Run, TaskAnalysis
from inspect_steering.analysis.statistics import change, rate
from inspect_steering.formats.margins import Margins
from inspect_steering.report.sections import Block, LabelledRun, Section
from inspect_steering.report.tables import DAMAGE_LINES, Table, cell


def measure(trials: pd.DataFrame) -> Measures:
    clean = Measures({"clean_accuracy": rate(trials[~trials["injected"]], "correct")})
    return clean | by_strength(trials, _at_one_strength)


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    return effect_and_coherence(trials) | Measures({"accuracy_change": change(trials, "correct")})


def finding(run: Run, margins: Margins) -> Finding:
    found = {each: is_damaged(run, each, margins) for each in sorted(run.metadata.plan.strengths)}
    sentences = {"no": "It is undamaged", "not ruled out": "Damage is not ruled out", "yes": "It is damaged"}
    return Finding(
        " ".join(
            f"{sentence} at strength {listed}."
            for answer, sentence in sentences.items()
            if (listed := ", ".join(f"{each:g}" for each in found if found[each] == answer))
        )
    )


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section("Damage", [Block(each.label, each.finding, _table(each, margins)) for each in runs])


def _table(labelled: LabelledRun, margins: Margins) -> Table:
    rows = [
        [
            f"{at:g}",
            *(
                cell(labelled.metrics.get(str(MetricKey(line.metric, strength=at))), line.style)
                for line in DAMAGE_LINES
            ),
            is_damaged(labelled.run, at, margins),
        ]
        for at in sorted(labelled.run.metadata.plan.strengths)
    ]
    return Table(["Strength", *(line.title for line in DAMAGE_LINES), "Damaged"], rows)


ANALYSIS = TaskAnalysis(
    measure,
    finding,
    columns=[*CHAT_COLUMNS, "correct"],
    logged=["accuracy_change", "broken_change", "coherence_loss", "effect", "clean_accuracy"],
)
