"""The section of `steering_forced_choice` in the report."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from inspect_steering.results.figures import as_image, new_figure
from inspect_steering.results.margins import Margins
from inspect_steering.results.numbers import number, percent
from inspect_steering.results.sections import Block, LabelledRun, Section, side_by_side
from inspect_steering.results.tables import Line
from inspect_steering.scorers.measures import with_condition

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINE = [
    Line("Forced-choice AUROC", "auroc", number, "its lean to yes or no tells the two apart: 0.5 is chance"),
    Line(
        "Paired forced-choice AUROC",
        "paired_auroc",
        number,
        "the same, within each prompt",
        is_compared=False,
    ),
]
LINES = [
    Line("Follows negation", "follows_negation", percent),
    Line("AUROC, both polarities", "auroc", number),
    Line("AUROC where yes means injected", "auroc_yes_means_injected", number),
    Line("AUROC where yes means clean", "auroc_yes_means_clean", number),
    Line("AUROC on unrelated questions", "unrelated_auroc", number),
    Line("AUROC, less that", "net_auroc", number),
    Line("Paired AUROC", "paired_auroc", number),
    Line("Paired AUROC on unrelated questions", "unrelated_paired_auroc", number),
    Line("Paired AUROC, less that", "net_paired_auroc", number),
    Line("AUROC, less what muddling gives", "auroc_beyond_muddling", number),
    Line("Paired AUROC, less what muddling gives", "paired_auroc_beyond_muddling", number),
    Line("Move toward yes about itself, log-odds", "yes_shift", number),
    Line("Move toward yes on facts, log-odds", "unrelated_yes_shift", number),
    Line("Move either way about itself, log-odds", "yes_sway", number),
    Line("Move either way on facts, log-odds", "unrelated_yes_sway", number),
    Line("d′", "d_prime", number),
    Line("Picks the concept among 10", "choice_accuracy", percent),
    Line("Linear probe AUROC (the ceiling)", "probe_auroc", number),
    Line("Next-token divergence, nats", "divergence", number),
]


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    yield Section(
        "What the logits know",
        [side_by_side(runs, LINES), Block(figure=_roc_curves(runs))],
        "Yes against no, with each question asked both ways round. The paired AUROC is the share of prompts whose "
        "own logits move the right way. A model that does not follow negation cannot take either test. Chance is 0.5 "
        "for an AUROC and 10% for the pick. The probe reads the residual stream: what the model could know, not what "
        "it says.",
    )


@as_image
def _roc_curves(runs: Sequence[LabelledRun]) -> "Figure | None":
    from sklearn.metrics import roc_curve

    runs = [each for each in runs if "auroc" in each.metrics]
    if not runs:
        return None
    figure, panels = new_figure(2, height=3.5)
    for axes, (polarity, title) in zip(
        panels, ((1, "Yes means injected"), (-1, "Yes means clean")), strict=True
    ):
        for each in runs:
            trials = with_condition(each.run.scored, "injected", "clean")
            trials = trials[trials["polarity"] == polarity]
            axes.plot(*roc_curve(trials["injected"], trials["evidence"].astype(float))[:2], label=each.label)
        axes.plot([0, 1], [0, 1], ":", color="black", linewidth=0.8)
        axes.set(title=title, xlabel="clean trials taken for injected", ylabel="injected trials caught")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
