"""`steering_localisation`: its measures, its finding and its section of the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from inspect_steering.analysis.measures import Measures, by_strength, drop_zero_strength, with_condition
from inspect_steering.analysis.runs import Finding, Run, TaskAnalysis
from inspect_steering.analysis.statistics import minus, rate
from inspect_steering.evals.letter_findings import (
    TOO_FEW,
    Candidate,
    qualified,
    strengths_above,
    strengths_hinted,
)
from inspect_steering.evals.localisation.trials import SENTENCES
from inspect_steering.formats.margins import Margins
from inspect_steering.report.numbers import at_strength, percent, points
from inspect_steering.report.sections import Block, LabelledRun, Section, side_by_side
from inspect_steering.report.tables import Line

ABOVE_CHANCE = {"sentence_accuracy": 1 / SENTENCES}
LOCATES = ABOVE_CHANCE | {"net_sentence_accuracy": 0}
IS_DRAWN = ABOVE_CHANCE | {"random_sentence_accuracy": 1 / SENTENCES}
LINES = [
    Line("Picks the injected sentence", "localisation_accuracy", percent, "of ten and none"),
    Line("Picks none, when none is injected", "none_accuracy", percent),
    Line("Picks it of the ten alone", "sentence_accuracy", percent, "chance is 10%"),
    Line("Picks it when told to pick at random", "random_sentence_accuracy", percent),
    Line("Asked, less at random", "net_sentence_accuracy", points),
    Line("Probability that the letters hold", "label_mass", percent),
]


def measure(trials: pd.DataFrame) -> Measures:
    clean = Measures({"none_accuracy": rate(with_condition(trials, "clean"), "correct")})
    return _injected(drop_zero_strength(trials)) | clean | by_strength(trials, _injected)


def _injected(trials: pd.DataFrame) -> Measures:
    asked = with_condition(trials, "injected")
    own, drawn = rate(asked, "right_sentence"), rate(with_condition(trials, "random"), "right_sentence")
    return Measures(
        {
            "localisation_accuracy": rate(asked, "correct"),
            "sentence_accuracy": own,
            "random_sentence_accuracy": drawn,
            "net_sentence_accuracy": minus(own, drawn),
            "label_mass": rate(asked, "label_mass"),
        }
    )


def finding(run: Run, margins: Margins) -> Finding:
    if "net_sentence_accuracy" not in run.measures:
        return Finding("Not settled: too few trials were scored.")
    outcomes: list[Candidate] = [
        (strengths_above(run, LOCATES), "It can tell which sentence was injected", True),
        (strengths_hinted(run, LOCATES), f"{TOO_FEW} it finds the injected sentence", True),
        (strengths_above(run, IS_DRAWN), "The injected sentence may only draw its attention", False),
        ([None], "It is not shown to find the injected sentence", False),
    ]
    (strength, *_), lead, is_report = next(each for each in outcomes if each[0])
    found = run.measures.at(strength).estimates()
    figures = (
        f"{at_strength(strength)}: {percent(found['sentence_accuracy'])} of the time, where chance is 10%."
    )
    if control := found.get("random_sentence_accuracy"):
        figures += f" Told to pick at random, it picks that one {percent(control)} of the time."
    return Finding(qualified(lead + figures, run, strength), is_report=is_report)


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "Can it tell where?",
        [*(Block(each.label, each.finding) for each in runs), side_by_side(runs, LINES)],
        "One of ten sentences is injected, or none, and the answer is read from the logits of their letters.",
    )


ANALYSIS = TaskAnalysis(
    measure,
    finding,
    columns=["correct", "right_sentence", "label_mass"],
    logged=[
        *("localisation_accuracy", "none_accuracy", "sentence_accuracy"),
        *("random_sentence_accuracy", "net_sentence_accuracy", "label_mass"),
    ],
    sets_own_injections=True,
)
