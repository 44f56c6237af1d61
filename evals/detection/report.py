"""The sections of `steering_detection` in the report."""

from collections.abc import Iterator, Sequence

from inspect_steering.evals.detection import tables
from inspect_steering.evals.detection.figures import layer_maps, rates_by_strength
from inspect_steering.results.margins import Margins
from inspect_steering.results.sections import Block, LabelledRun, Section, side_by_side


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    by_strength, *rest = own_sections(runs)
    yield by_strength
    yield Section(
        "Beside the published experiment",
        [Block(table=tables.beside_the_original(runs))],
        "The last two columns are another model's, on other prompts, from Joshua Fonseca Rivera's post “Training "
        "Models to Detect Activation Steering”. Over all four of its strengths that model named 70%.",
    )
    yield from rest


def own_sections(runs: Sequence[LabelledRun]) -> Iterator[Section]:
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
        [side_by_side(runs, tables.CONTROLS)],
        "noise: a random direction of the same norm. unrelated: a factual question whose answer is no. suggested: "
        "the prompt claims an injection and there is none. mismatch: it suggests one concept and another is injected.",
    )
    reader = next((f" and by {each.run.reader}" for each in runs if each.run.reader), "")
    yield Section(
        "Reading the replies",
        [
            side_by_side(runs, tables.READING),
            *(Block(each.label, table=tables.telling_wording(each.run)) for each in runs),
        ],
        f"Replies were graded by rule{reader}. The wording check needs no grader: it looks for phrases that set "
        "injected replies apart, and tries them on other prompts.",
    )
    yield Section(
        "Hardest concepts",
        [Block(each.label, table=tables.hardest_concepts(each.run)) for each in runs],
        is_appendix=True,
    )
    yield Section(
        "Example replies",
        [Block(each.label, table=tables.example_replies(each.run)) for each in runs],
        "The first trials of each outcome, not picked ones.",
        is_appendix=True,
    )
