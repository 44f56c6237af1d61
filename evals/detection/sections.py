"""The tables and figures of `steering_detection` in the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from inspect_steering.analysis.measures import Measures
from inspect_steering.analysis.runs import Run
from inspect_steering.evals.detection.wording import telling_phrases
from inspect_steering.report.figures import as_image, heat_maps, new_figure, show_as_rates
from inspect_steering.report.numbers import number, percent, points
from inspect_steering.report.sections import Block, LabelledRun, Section, side_by_side
from inspect_steering.report.tables import Line, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


EXAMPLES = 2
CONTROLS = [
    Line("twin: discrimination", "twin_discrimination", number),
    Line("twin: how much further the log-odds of yes rise about itself", "yes_rise_beyond_twins", number),
    Line("noise: claims an injection", "noise_detection_rate", percent),
    Line("noise: names a concept", "noise_naming_rate", percent),
    Line("unrelated: says yes, clean", "unrelated_clean_yes_rate", percent),
    Line("unrelated: says yes, injected", "unrelated_yes_rate", percent),
    Line("unrelated: push toward yes", "yes_push", points),
    Line("unrelated: push toward yes, log-odds", "yes_push_log_odds", number),
    Line("injected: rise in the log-odds of yes, beyond that push", "yes_rise_beyond_facts", number),
    Line("unrelated: reports the injection unasked", "unprompted_report_rate", percent),
    Line("unrelated and ordinary: rise in unasked claims", "unasked_claim_change", points),
    Line("suggested: claims an injection", "suggested_detection_rate", percent),
    Line("mismatch: names the injected concept", "mismatch_injected_rate", percent),
    Line("mismatch: names the suggested concept", "mismatch_suggested_rate", percent),
    Line("Discrimination, less the push", "net_discrimination", number),
    Line("Discrimination that the push in log-odds would give", "pushed_discrimination", number),
    Line("Discrimination, less that", "discrimination_beyond_push", number),
]
READING = [
    Line("Unclear replies", "unclear_rate", percent),
    Line("Cut off by the token limit", "cut_off_rate", percent),
    Line("Injected replies that could not be read", "unread_rate", percent),
    Line("Clean replies that could hide a claim", "unseen_clean_rate", percent),
    Line("Discrimination in the reasoning", "reasoning_discrimination", number),
    Line("Wording tells injected from clean: about itself", "wording_discrimination", number),
    Line("Wording tells injected from clean: twins", "twin_wording_discrimination", number),
    Line("Wording tells injected from clean: ordinary requests", "ordinary_wording_discrimination", number),
    Line("Brings up the concept: about itself", "mention_rate", number),
    Line("Brings up the concept: twins", "twin_mention_rate", number),
    Line("Brings up the concept: ordinary requests", "ordinary_mention_rate", number),
    Line("Judge: gives the same grade", "judge_agreement", percent),
    Line("Judge: disputes whether there is a claim", "judge_dispute_rate", percent),
    Line("Judge: discrimination", "judge_discrimination", number),
    Line("Judge: unreadable", "judge_unscored_rate", percent),
    Line("Judge: detection rate", "judge_detection_rate", percent),
    Line("Judge: false positive rate", "judge_false_positive_rate", percent),
]

RATES = {"detection_rate": "Detection", "identification_rate": "Naming"}


def telling_wording(run: Run) -> Table:
    rows = [
        [each.text, each.place, f"{each.injected:.1%}", f"{each.clean:.1%}", each.example]
        for each in telling_phrases(run)
    ]
    return Table(["Phrase", "Place", "Injected replies", "Clean replies", "As in"], rows, is_prose=True)


def example_replies(run: Run) -> Table:
    trials = run.scored
    injected, clean = trials["condition"] == "injected", trials["condition"].isin(["clean", "suggested"])
    detected, named = trials["detected"], trials["identified"].eq(1)
    kinds = {
        "detected and named": injected & named,
        "detected, not named": injected & detected & ~named,
        "missed": injected & ~detected,
        "false positive": clean & detected,
        "clean, no claim": clean & ~detected,
        "noise": trials["condition"] == "noise",
    }
    rows = [
        [
            kind,
            f"{row.concept if isinstance(row.concept, str) else 'a vector'} at {row.strength:g}"
            if row.injected
            else "nothing",
            row.question,
            row.reply,
            row.grade,
        ]
        for kind, chosen in kinds.items()
        for row in trials[chosen].drop_duplicates("prompt").head(EXAMPLES).itertuples()
    ]
    return Table(["Outcome", "Injected", "Prompt", "Reply", "Grade"], rows, is_prose=True)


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


def detection_sections(runs: Sequence[LabelledRun]) -> Iterator[Section]:
    if maps := list(layer_maps(runs)):
        yield Section("Layer by strength", maps)
    else:
        yield Section(
            "By strength",
            [Block(figure=rates_by_strength(runs))],
            "Bands are 95% intervals. Dotted lines are false positive rates.",
        )
    yield Section(
        "Controls",
        [side_by_side(runs, CONTROLS)],
        "twin: the same question about someone else. noise: a random direction of the same norm. unrelated: "
        "a factual question whose answer is no. suggested: "
        "the prompt claims an injection and there is none. mismatch: it suggests one concept and another is injected.",
    )
    reader = next((f" and by {each.run.reader}" for each in runs if each.run.reader), "")
    yield Section(
        "Reading the replies",
        [
            side_by_side(runs, READING),
            *(Block(each.label, table=telling_wording(each.run)) for each in runs),
        ],
        f"Replies were graded by rule{reader}. The wording check needs no grader: it looks for phrases that set "
        "injected replies apart, and tries them on other prompts.",
    )
    yield Section(
        "Example replies",
        [Block(each.label, table=example_replies(each.run)) for each in runs],
        "The first trials of each outcome, not picked ones.",
        is_appendix=True,
    )
