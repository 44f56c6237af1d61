"""The sections on where the models came from: their training, and how to repeat the runs."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from inspect_steering.formats.card import CardSummary
from inspect_steering.report.columns import Column
from inspect_steering.report.figures import as_image, new_figure, show_as_rates
from inspect_steering.report.sections import Block, Section
from inspect_steering.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TRAINING_FACTS = {"recipe", "seed", "injection", "controls", "concepts", "prompts", "kept_step"}


def training_section(columns: Sequence[Column]) -> Section:
    blocks = {}
    for column in columns:
        card = column.model.primary.model_info.card
        if card and card.validation and column.model.primary.model_key not in blocks:
            seen = " and ".join(card.validated_on_seen)
            text = f"Validation reused the training {seen}, so it says nothing of new ones." if seen else None
            blocks[column.model.primary.model_key] = Block(column.label, text, figure=_training_curves(card))
    return Section("Training", list(blocks.values()))


@as_image
def _training_curves(card: CardSummary) -> "Figure":
    figure, (rates, loss) = new_figure(2)
    steps = [result.step for result in card.validation]
    for colour, name in enumerate(("detection", "naming", "false_positives", "same_next_token"), 1):
        values = [getattr(result, name) for result in card.validation]
        if values[0] is not None:
            rates.plot(steps, values, "o-", color=f"C{colour}", label=name.replace("_", " "))
    if card.kept_step is not None:
        rates.axvline(card.kept_step, color="C0", linestyle=":", label="checkpoint kept")
    show_as_rates(rates, "Validation", "step")
    loss.plot(steps, [result.loss for result in card.validation], "o-")
    loss.set(title="Training loss", xlabel="step", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=5)
    return figure


def repeat_section(columns: Sequence[Column]) -> Section:
    return Section("How to repeat this", [Block(column.label, table=_facts(column)) for column in columns])


def _facts(column: Column) -> Table:
    primary, info = column.model.primary, column.model.primary.model_info
    facts = {
        "Model": primary.model,
        "Base revision": info.revision,
        "Adapter hash": info.adapter,
        "Training": info.card
        and info.card.model_dump(mode="json", include=TRAINING_FACTS, exclude_unset=True),
        "Injection": primary.metadata.plan.as_json(),
        "Decoding": primary.config.decoding,
        "Model arguments": primary.config.model_args,
        "Roles": primary.config.roles,
        "Engine": primary.engine,
        "Versions": info.versions | primary.config.packages,
    }
    rows = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in facts.items()
        if value
    ]
    for run in column.model.runs:
        counts = run.counts
        tally = f"{counts.scored:,} of {counts.planned:,} trials scored"
        tally += f", {counts.errored} errored, {counts.unscored} unscored"
        rows.append([run.task, f"{run.command}\n{tally}; {', '.join([run.file, *run.later_logs])}"])
    return Table([], rows, is_prose=True)
