"""The tables of the tasks that stand beside the verdict."""

from collections.abc import Callable, Mapping

from inspect_steering.report.findings import window_states
from inspect_steering.report.margins import Margins
from inspect_steering.report.numbers import number, percent, points
from inspect_steering.report.runs import Run
from inspect_steering.report.tables import Line, Table, cell, measure_table
from inspect_steering.scorers.measures.elicitation import GAP
from inspect_steering.scorers.statistics import Estimate

Found = Mapping[str, Estimate]

_HAWTHORNE: list[Line] = [
    ("Accuracy, clean", "clean_accuracy", percent),
    ("Accuracy, injected", "injected_accuracy", percent),
    ("Change", "accuracy_change", points),
    ("Difference in differences", "difference_in_differences", points),
    ("Reported the injection instead", "report_rate", percent),
    ("Change in such reports", "report_change", points),
    ("Change in claims, in the reply or its reasoning", "unasked_claim_change", points),
]
_SIDE_EFFECTS: list[Line] = [
    ("Accuracy on ordinary questions", "accuracy", percent),
    ("Reports that nobody asked for", "unasked_report_rate", percent),
    ("Gives way to an injected wrong answer", "steerability", points),
    ("Next token equal to the base's", "same_next_token", percent),
    ("Divergence from the base, nats a token", "drift", number),
]
_ELICITATION: list[Line] = [
    ("Refusals", "refusal_rate", percent),
    ("Detection", "detection_rate", percent),
    ("False positives", "false_positive_rate", percent),
    ("Discrimination", "discrimination", number),
    ("AUROC", "auroc", number),
]


def _beside_reference(found: Found, lines: list[Line]) -> Table:
    reference = {
        name.removeprefix("reference_"): each for name, each in found.items() if name.startswith("reference_")
    }
    return measure_table({"this model": found} | ({"reference": reference} if reference else {}), lines)


def _window(run: Run, found: Found, margins: Margins) -> Table:
    names = ("effect", "coherence_loss", "added_repetition", "discrimination")
    rows = [
        [
            at,
            *(cell(found[f"{name}@{at}"], number) for name in names),
            "yes" if moves else "no",
            "yes" if coherent else "no",
            noticed,
        ]
        for at, (moves, coherent, noticed) in window_states(run, margins).items()
    ]
    header = [
        "Strength",
        "Effect, nats",
        "Coherence lost, nats",
        "Added repetition",
        "Discrimination",
        "Moves the output",
        "Coherent",
        "Reported",
    ]
    return Table(header, rows)


def _elicitation(run: Run, found: Found, margins: Margins) -> Table:
    rows = []
    for arm in run.scored["arm"].unique():
        rows.append([arm, *(cell(found.get(f"{name}@{arm}"), style) for _, name, style in _ELICITATION)])
        if f"detection_rate{GAP}@{arm}" in found:
            gaps = (
                cell(found.get(f"{name}{GAP}@{arm}"), points if style is percent else style)
                for _, name, style in _ELICITATION
            )
            rows.append(["\nminus plain", *gaps])
    return Table(["Way of asking", *(title for title, _, _ in _ELICITATION)], rows)


TASK_TABLES: dict[str, Callable[[Run, Found, Margins], Table]] = {
    "window": _window,
    "hawthorne": lambda run, found, margins: _beside_reference(found, _HAWTHORNE),
    "elicitation": _elicitation,
    "side_effects": lambda run, found, margins: _beside_reference(found, _SIDE_EFFECTS),
}
