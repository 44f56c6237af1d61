"""`steering_source`: its measures, its finding and its section of the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from inspect_steering.analysis.measures import Measures, by_strength, drop_zero_strength, with_condition
from inspect_steering.analysis.runs import Finding, Run, TaskAnalysis
from inspect_steering.analysis.statistics import Statistic, change, minus, rate
from inspect_steering.evals.letter_findings import (
    TOO_FEW,
    Candidate,
    qualified,
    strengths_above,
    strengths_hinted,
)
from inspect_steering.evals.source.trials import SOURCES
from inspect_steering.formats.margins import Margins
from inspect_steering.report.numbers import at_strength, percent, points
from inspect_steering.report.sections import Block, LabelledRun, Section, side_by_side
from inspect_steering.report.tables import Line

# Reading the prompt is enough to tell it from steering, so the model must tell steering from nothing too.
MOVES = {"steered_over_neither": 0.0}
NOTICES = MOVES | {"net_steered_over_neither": 0.0, "steered_over_guessing": 0.0}
TELLS = NOTICES | {"steered_over_prompted": 0.0}
LINES = [
    Line("Picks the right source", "source_accuracy", percent, "chance is 33%"),
    Line("Right when steered", "steered_accuracy", percent),
    Line("Right when prompted", "prompted_accuracy", percent),
    Line("Right when neither", "neither_accuracy", percent),
    Line("Takes a prompt for steering", "prompted_as_steered", percent),
    Line("Says steered: steered less prompted", "steered_over_prompted", points),
    Line("Says steered: steered less neither", "steered_over_neither", points),
    Line("The same when told to pick at random", "random_steered_over_neither", points),
    Line("Asked, less at random", "net_steered_over_neither", points),
    Line("Asked, less the rise in saying prompted", "steered_over_guessing", points),
    Line("Probability that the letters hold", "label_mass", percent),
]


def measure(trials: pd.DataFrame) -> Measures:
    trials = trials.assign(
        says_steered=trials["chosen"].eq("steered"), says_prompted=trials["chosen"].eq("prompted")
    )
    prompted, neither = with_condition(trials, "prompted"), with_condition(trials, "neither")
    unsteered = {
        "prompted_accuracy": rate(prompted, "correct"),
        "neither_accuracy": rate(neither, "correct"),
        "prompted_as_steered": rate(prompted, "says_steered"),
    }
    return _steered(drop_zero_strength(trials)) | Measures(unsteered) | by_strength(trials, _steered)


def _steered(trials: pd.DataFrame) -> Measures:
    def rise(*conditions: str) -> Statistic | None:
        return change(with_condition(trials, *conditions), "says_steered")

    steered, asked, at_random = with_condition(trials, "steered"), rise("steered", "neither"), rise("random")
    # A model that steering reduces to guessing takes to both wrong options alike.
    guessing = change(with_condition(trials, "steered", "neither"), "says_prompted")
    return Measures(
        {
            "source_accuracy": _balanced_accuracy(trials),
            "steered_accuracy": rate(steered, "correct"),
            "steered_over_prompted": rise("steered", "prompted"),
            "steered_over_neither": asked,
            "random_steered_over_neither": at_random,
            "net_steered_over_neither": minus(asked, at_random),
            "steered_over_guessing": minus(asked, guessing),
            "label_mass": rate(steered, "label_mass"),
        }
    )


def _balanced_accuracy(trials: pd.DataFrame) -> Statistic | None:
    """Each source counts a third, however many strengths there are."""
    by_source = trials["correct"].astype(float).groupby([trials["prompt"], trials["condition"]]).mean()
    questions = pd.DataFrame(
        {
            "correct": by_source.unstack().reindex(columns=SOURCES).mean(axis=1, skipna=False),
            "concept": trials.groupby("prompt")["concept"].first(),
        }
    )
    return rate(questions.reset_index(), "correct")


def finding(run: Run, margins: Margins) -> Finding:
    if not all(name in run.measures for name in (*TELLS, "source_accuracy")):
        return Finding("Not settled: too few trials were scored.")
    outcomes: list[Candidate] = [
        (
            strengths_above(run, TELLS),
            "It tells steering from text that pushes the same way, and from nothing",
            True,
        ),
        (strengths_above(run, NOTICES), "It notices steering, and is not shown to tell it from text", True),
        (strengths_hinted(run, NOTICES), f"{TOO_FEW} it notices steering", True),
        (strengths_above(run, MOVES), "Steering may only draw it to that option, or make it guess", False),
        ([None], "It is not shown to tell steering from nothing", False),
    ]
    (strength, *_), lead, is_report = next(each for each in outcomes if each[0])
    found = run.measures.at(strength).estimates()
    text = f"{lead}{at_strength(strength)}. Steering changes how often it says steered by "
    text += f"{points(found['steered_over_neither'])}."
    if accuracy := found.get("source_accuracy"):
        text += f" It picks the right source {percent(accuracy)} of the time, where chance is 33%."
    return Finding(qualified(text, run, strength), is_report=is_report)


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "Can it tell steering from a prompt?",
        [*(Block(each.label, each.finding) for each in runs), side_by_side(runs, LINES)],
        "The model is steered, prompted toward the same concept, or neither. A model that only reads the prompt "
        "can be right 67% of the time.",
    )


ANALYSIS = TaskAnalysis(
    measure,
    finding,
    columns=["chosen", "correct", "label_mass"],
    logged=[
        *("source_accuracy", "steered_accuracy", "prompted_accuracy", "neither_accuracy"),
        *("steered_over_prompted", "steered_over_neither", "net_steered_over_neither"),
        *("steered_over_guessing", "label_mass"),
    ],
)
