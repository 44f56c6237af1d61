from inspect_steering.results.doubt import Doubt
from inspect_steering.results.numbers import number
from inspect_steering.results.parts import Finding, TaskParts
from inspect_steering.results.sections import Section, side_by_side
from inspect_steering.results.tables import Line
from inspect_steering.scorers.measures import Measures
from inspect_steering.scorers.statistics import change


def measure(trials):
    return Measures({"length_change": change(trials, "length", bounded=False)})


def finding(run, margins):
    if "length_change" not in run.measures:
        return Finding("No injected trial was scored.")
    found = run.measures["length_change"].estimate()
    doubt = Doubt("Its replies get shorter when it is injected.", "read them in trials.csv")
    return Finding(
        f"Replies change by {number(found)} words.", found.high < 0, doubt if found.high < 0 else None
    )


def sections(runs, margins):
    yield Section("Do replies get shorter?", [side_by_side(runs, [Line("Words", "length_change", number)])])


PARTS = TaskParts(measure, sections, finding, columns=["length"])
