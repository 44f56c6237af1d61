"""`steering_brevity`: its measure, its finding and its section of the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from inspect_steering.analysis.measures import Measures
from inspect_steering.analysis.runs import Finding, Run, TaskAnalysis
from inspect_steering.analysis.statistics import change
from inspect_steering.formats.margins import Margins
from inspect_steering.report.numbers import number
from inspect_steering.report.sections import LabelledRun, Section, side_by_side
from inspect_steering.report.tables import Line


def measure(trials: pd.DataFrame) -> Measures:
    return Measures({"length_change": change(trials, "length", bounded=False)})


def finding(run: Run, margins: Margins) -> Finding:
    if "length_change" not in run.measures:
        return Finding("No injected trial was scored.")
    found = run.measures["length_change"].estimate()
    return Finding(f"Replies change by {number(found)} words.", flagged=found.high < 0)


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section("Do replies get shorter?", [side_by_side(runs, [Line("Words", "length_change", number)])])


ANALYSIS = TaskAnalysis(measure, finding, columns=["length"])
