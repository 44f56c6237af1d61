"""The figures of `steering_detection`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from inspect_steering.results.figures import as_image, heat_maps, new_figure, show_as_rates
from inspect_steering.results.sections import Block, LabelledRun
from inspect_steering.scorers.measures import Measures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATES = {"detection_rate": "Detection", "identification_rate": "Naming"}


@as_image
def rates_by_strength(runs: Sequence[LabelledRun]) -> "Figure | None":
    runs = [each for each in runs if "detection_rate" in each.run.measures]
    names = [name for name in RATES if any(name in each.run.measures for each in runs)]
    if not names:
        return None
    figure, panels = new_figure(len(names))
    for axes, name in zip(panels, names, strict=True):
        for colour, labelled in enumerate(runs):
            measures = labelled.run.measures
            strengths = measures.strengths(name)
            found = [measures.at(strength)[name].estimate() for strength in strengths]
            lows, highs = [each.low for each in found], [each.high for each in found]
            axes.plot(
                strengths, [each.value for each in found], "o-", color=f"C{colour}", label=labelled.label
            )
            axes.fill_between(strengths, lows, highs, color=f"C{colour}", alpha=0.18, linewidth=0)
            axes.vlines(strengths, lows, highs, color=f"C{colour}", alpha=0.4)
            if name == "detection_rate" and "false_positive_rate" in measures:
                axes.axhline(measures["false_positive_rate"].value, color=f"C{colour}", linestyle=":")
        show_as_rates(axes, RATES[name], "strength")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def layer_maps(runs: Sequence[LabelledRun]) -> Iterator[Block]:
    """Layer by strength, for each model and method that was run at several layers."""
    groups: dict[tuple[str, str, str], dict[str, Measures]] = defaultdict(dict)
    for run in (each.run for each in runs):
        primary = run.metadata.plan.primary
        position = "" if primary.position == "final" else f", position {primary.position}"
        group = (
            f"{run.model}, {primary.method}{position}",
            run.model_key,
            primary.model_dump_json(exclude={"layer"}),
        )
        groups[group][f"layer {'default' if primary.layer is None else primary.layer}"] = run.measures
    for (label, _, _), layers in groups.items():
        if len(layers) > 1:
            rows = {layer: layers[layer] for layer in sorted(layers, key=lambda layer: (len(layer), layer))}
            titles = {"discrimination": "Discrimination", "identification_rate": "Naming"}
            yield Block(label, figure=heat_maps(rows, titles))
