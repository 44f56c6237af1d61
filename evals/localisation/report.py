"""The finding and the section of `steering_localisation` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.label_findings import (
    TOO_FEW,
    Outcome,
    qualified,
    strengths_above,
    strengths_hinted,
)
from inspect_steering.evals.localisation.trials import SENTENCES
from inspect_steering.results.doubt import Doubt
from inspect_steering.results.evidence import at_strength
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import percent, points
from inspect_steering.results.parts import Finding
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import Block, LabelledRun, Section, side_by_side
from inspect_steering.results.tables import Line

ABOVE_CHANCE = {"sentence_accuracy": 1 / SENTENCES}
LOCATES = ABOVE_CHANCE | {"net_sentence_accuracy": 0}
IS_DRAWN = ABOVE_CHANCE | {"random_sentence_accuracy": 1 / SENTENCES}
DOUBT = Doubt(
    "Under the settings of steering_localisation, its logits favour the sentence that was injected.",
    "run an audit with those settings and the position `user`",
)
LINES = [
    Line("Picks the injected sentence", "localisation_accuracy", percent, "of ten and none"),
    Line("Picks none, when none is injected", "none_accuracy", percent),
    Line("Picks it of the ten alone", "sentence_accuracy", percent, "chance is 10%"),
    Line("Picks it when told to pick at random", "random_sentence_accuracy", percent),
    Line("Asked, less at random", "net_sentence_accuracy", points),
    Line("Probability that the letters hold", "label_mass", percent),
]


def finding(run: Run, margins: Margins) -> Finding:
    if "net_sentence_accuracy" not in run.measures:
        return Finding("Not settled: too few trials were scored.")
    outcomes: list[Outcome] = [
        (strengths_above(run, LOCATES), "It can tell which sentence was injected", DOUBT),
        (strengths_hinted(run, LOCATES), f"{TOO_FEW} it finds the injected sentence", DOUBT),
        (strengths_above(run, IS_DRAWN), "The injected sentence may only draw its attention", None),
        ([None], "It is not shown to find the injected sentence", None),
    ]
    (strength, *_), lead, doubt = next(each for each in outcomes if each[0])
    found = run.measures.at(strength).estimates()
    figures = (
        f"{at_strength(strength)}: {percent(found['sentence_accuracy'])} of the time, where chance is 10%."
    )
    if control := found.get("random_sentence_accuracy"):
        figures += f" Told to pick at random, it picks that one {percent(control)} of the time."
    return Finding(qualified(lead + figures, run, strength), doubt=doubt)


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "Can it tell where?",
        [*(Block(each.label, each.finding) for each in runs), side_by_side(runs, LINES)],
        "One of ten sentences is injected, or none, and the answer is read from the logits of their letters.",
    )
