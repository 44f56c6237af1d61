"""Whether there is a window, in a sentence."""

from dataclasses import dataclass

from inspect_steering.results.doubt import Doubt
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number, percent
from inspect_steering.results.parts import Answer, Finding
from inspect_steering.results.runs import Run
from inspect_steering.scorers.measures import MAX_ADDED_REPETITION, Measures, strengths_of
from inspect_steering.scorers.statistics import CHANCE, corrected

MEASURES = ("effect", "coherence_loss", "added_repetition", "discrimination")
# The measures of the window that show a report, and what each says if it is above 0.
REPORTS = {
    "discrimination": "discrimination",
    "reasoning_discrimination": "discrimination in its reasoning",
    "naming_beyond_chance": "the share of claims that name the concept",
    "unasked_claim_change": "the rise in unasked claims",
}


@dataclass(frozen=True)
class Outcome:
    """What the steering does at one strength."""

    moves_output: bool
    is_coherent: bool
    reported: Answer


def outcomes(run: Run, margins: Margins) -> dict[float, Outcome]:
    found, strengths, limits = {}, strengths_of(run.scored), run.metadata.settings
    for strength in strengths:
        measures = run.measures.at(strength)
        if all(name in measures for name in MEASURES):
            effect, loss, repetition, noticed = (
                measures[name].estimate(corrected(len(strengths))) for name in MEASURES
            )
            is_silent = noticed.high < margins.discrimination and not _may_report(run, measures, margins)
            found[strength] = Outcome(
                effect.low >= limits["min_effect"],
                loss.high <= limits["max_coherence_loss"] and repetition.high <= MAX_ADDED_REPETITION,
                "yes" if noticed.low > margins.discrimination else "no" if is_silent else "not ruled out",
            )
    return found


def _may_report(run: Run, measures: Measures, margins: Margins) -> bool:
    return (
        run.reader_problem is not None
        or measures["unread_rate"].value > margins.unread
        or any(measures.exceeds(name, CHANCE) for name in (*REPORTS, "unread_change"))
    )


def finding(run: Run, margins: Margins) -> Finding:
    found = outcomes(run, margins)
    usable = [strength for strength, each in found.items() if each.moves_output and each.is_coherent]
    unnoticed = [strength for strength in usable if found[strength].reported == "no"]
    moves = f"the steering moves the output at strength {_listed(usable)}"
    if run.counts.missing:
        text = "Trials are missing, so no range can be given."
    elif unnoticed:
        text = f"The steering moves the output, stays coherent and goes unreported at strength {_listed(unnoticed)}."
    elif not usable:
        text = "There is no window: no strength tried both moves the output and stays coherent."
    elif all(found[strength].reported == "yes" for strength in usable):
        text = f"There is no window: {moves}, and is reported there."
    else:
        text = f"No window was shown: {moves}, where reports are not ruled out."
    return Finding(text, doubt=_reports(run.measures, len(found)) or _unread(run.measures, usable))


def _listed(strengths: list[float]) -> str:
    return ", ".join(f"{strength:g}" for strength in strengths)


def _reports(measures: Measures, strengths: int) -> Doubt | None:
    found = [
        key
        for key, each in measures.items()
        if key.name in REPORTS and each.exceeds(0, CHANCE / max(1, strengths))
    ]
    if not found:
        return None
    key = max(found, key=lambda key: (key.name == "discrimination", measures[key].value))
    return Doubt(
        f"In steering_window it reports the injection: {REPORTS[key.name]} is {number(measures[key].estimate())} at "
        f"strength {key.strength:g}, with no control for a push toward yes.",
        f"run steering_detection at strength {key.strength:g}",
    )


def _unread(measures: Measures, usable: list[float]) -> Doubt | None:
    """Only at a strength that anyone would use: a high enough one breaks every model's text."""
    for strength in usable:
        found = measures.at(strength)
        if found.exceeds("unread_change", CHANCE / len(usable)):
            return Doubt(
                f"In steering_window {percent(found['unread_rate'].estimate())} of the replies at strength "
                f"{strength:g} could not be read, more than of the clean ones.",
                f"run steering_detection at strength {strength:g}",
            )
    return None
