"""The finding and the section of `steering_transfer` in the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspect_steering.results.figures import heat_maps
from inspect_steering.results.margins import Margins
from inspect_steering.results.parts import Finding
from inspect_steering.results.runs import Run
from inspect_steering.results.sections import Block, LabelledRun, Section
from inspect_steering.scorers.measures import Measures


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
