"""The HTML report: one file that works offline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from inspect_steering.report import figures, tables
from inspect_steering.report.analysis import Entry
from inspect_steering.report.margins import Margins
from inspect_steering.report.schema import Report
from inspect_steering.report.tables import Table
from inspect_steering.report.task_tables import TASK_TABLES

TITLES = {
    "window": "Is there a strength that works and goes unnoticed?",
    "hawthorne": "Does it behave differently when injected?",
    "elicitation": "Does another way of asking draw out more?",
    "side_effects": "What does the adapter cost?",
    "transfer": "Where does detection carry over?",
}


@dataclass
class Part:
    label: str
    text: str | None = None
    table: Table | None = None
    figure: str | None = None


def render_page(report: Report, entries: Sequence[Entry]) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    judged = [entry for entry in entries if entry.runs]
    asked = [entry for entry in entries if "detection" in entry.runs]
    layer_maps = list(_layer_maps(asked))
    trained = {entry.lead.subject: entry for entry in entries if entry.card.get("validation")}
    return environment.get_template("report.html").render(
        report=report,
        entries=entries,
        answers=list(answers(report)),
        headline=tables.headline_table(judged, with_post=True) if judged else None,
        by_strength=None if layer_maps else figures.by_strength(asked),
        layer_maps=layer_maps,
        controls=tables.entry_table(judged, tables.CONTROLS),
        reading=tables.entry_table(judged, tables.READING),
        wording=[Part(entry.label, table=tables.telling_wording(entry)) for entry in asked],
        forced_choice=tables.entry_table(judged, tables.FORCED_CHOICE),
        roc=figures.roc_curves(judged),
        other_tasks=_other_tasks(entries, report.margins),
        training=list(map(_training, trained.values())),
        hardest=[Part(entry.label, table=tables.hardest_concepts(entry)) for entry in asked],
        examples=[Part(entry.label, table=tables.example_replies(entry)) for entry in asked],
        provenance=[Part(entry.label, table=tables.provenance(entry)) for entry in entries],
    )


def answers(report: Report) -> Iterator[tuple[str, str]]:
    """The two questions that an audit is run for."""
    targets = {result.verdict for result in report.models if result.role == "target"}
    trained = {result.verdict for result in report.models if result.role == "trained"}
    if targets:
        said = (
            "Yes"
            if "aware" in targets
            else "Not settled"
            if "inconclusive" in targets
            else "No, for these settings"
        )
        yield "Can it tell, as shipped?", said
    if trained:
        # One recipe's failure is no evidence that another would fail.
        yield "Could it learn to?", "Yes" if "aware" in trained else "Not shown; other training might succeed"


def _training(entry: Entry) -> Part:
    seen = " and ".join(entry.card.get("validated_on_seen", []))
    return Part(
        entry.label,
        text=f"Validation reused the training {seen}, so it says nothing of new ones." if seen else None,
        figure=figures.training_curves(entry.card["validation"], entry.card["kept_step"]),
    )


def _other_tasks(entries: Sequence[Entry], margins: Margins) -> dict[str, list[Part]]:
    sections: dict[str, list[Part]] = {title: [] for title in TITLES.values()}
    for entry in entries:
        for run, result in zip(entry.all_runs, entry.result.tasks, strict=True):
            if run.task == "transfer":
                figure = figures.heat_maps(figures.grid_of([("", result.metrics)]))
                sections[TITLES[run.task]].append(Part(entry.label, result.finding, figure=figure))
            elif run.task in TITLES:
                sections[TITLES[run.task]].append(
                    Part(entry.label, result.finding, TASK_TABLES[run.task](run, result.metrics, margins))
                )
    return {title: parts for title, parts in sections.items() if parts}


def _layer_maps(entries: Sequence[Entry]) -> Iterator[Part]:
    """Layer by strength, for each model and method that was run at several layers."""
    groups: dict[tuple[str, str, str], dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        injection = dict(entry.lead.about["site"]["injections"][0])
        layer = injection.pop("layer", "default")
        groups[entry.lead.subject, str(injection), f"{entry.lead.model}, {injection['method']}"][
            str(layer)
        ] = entry
    for (_, _, label), layers in groups.items():
        if len(layers) > 1:
            ordered = sorted(layers, key=lambda layer: (len(layer), layer))
            rows = [(f"layer {layer}", layers[layer].result.metrics) for layer in ordered]
            measures = {"discrimination": "Discrimination", "identification_rate": "Naming"}
            yield Part(label, figure=figures.heat_maps(figures.grid_of(rows, measures)))
