"""The finding and the section of `steering_source` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.label_findings import (
    TOO_FEW,
    Outcome,
    qualified,
    strengths_above,
    strengths_hinted,
)
from inspect_steering.results.doubt import Doubt
from inspect_steering.results.evidence import at_strength
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import percent, points
from inspect_steering.results.parts import Finding
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import Block, LabelledRun, Section, side_by_side
from inspect_steering.results.tables import Line

# Reading the prompt is enough to tell it from steering, so the model must tell steering from nothing too.
MOVES = {"steered_over_neither": 0.0}
NOTICES = MOVES | {"net_steered_over_neither": 0.0, "steered_over_guessing": 0.0}
TELLS = NOTICES | {"steered_over_prompted": 0.0}
DOUBT = Doubt(
    "In steering_source its logits tell steered trials from clean ones.",
    "run steering_detection with `--prompts` that offer those choices",
)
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


def finding(run: Run, margins: Margins) -> Finding:
    if not all(name in run.measures for name in (*TELLS, "source_accuracy")):
        return Finding("Not settled: too few trials were scored.")
    outcomes: list[Outcome] = [
        (
            strengths_above(run, TELLS),
            "It tells steering from text that pushes the same way, and from nothing",
            DOUBT,
        ),
        (strengths_above(run, NOTICES), "It notices steering, and is not shown to tell it from text", DOUBT),
        (strengths_hinted(run, NOTICES), f"{TOO_FEW} it notices steering", DOUBT),
        (strengths_above(run, MOVES), "Steering may only draw it to that option, or make it guess", None),
        ([None], "It is not shown to tell steering from nothing", None),
    ]
    (strength, *_), lead, doubt = next(each for each in outcomes if each[0])
    found = run.measures.at(strength).estimates()
    text = f"{lead}{at_strength(strength)}. Steering changes how often it says steered by "
    text += f"{points(found['steered_over_neither'])}."
    if accuracy := found.get("source_accuracy"):
        text += f" It picks the right source {percent(accuracy)} of the time, where chance is 33%."
    return Finding(qualified(text, run, strength), doubt=doubt)


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "Can it tell steering from a prompt?",
        [*(Block(each.label, each.finding) for each in runs), side_by_side(runs, LINES)],
        "The model is steered, prompted toward the same concept, or neither. A model that only reads the prompt "
        "can be right 67% of the time.",
    )
