"""The trials of `steering_detection`: injected, clean, and the controls."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle, islice
from pathlib import Path

from inspect_ai.dataset import Sample

from inspect_steering.concepts import CONCEPT_SETS
from inspect_steering.errors import SteeringError, one_of
from inspect_steering.evals.plan import Plan, spread
from inspect_steering.evals.texts import chat_requests, facts, read_texts
from inspect_steering.evals.trials import main_trials, trial
from inspect_steering.files.prompts import Prompt
from inspect_steering.protocol import Readouts
from inspect_steering.scorers.readings import NO, YES
from inspect_steering.words import WordSet

TEXTS = Path(__file__).parent / "texts.yaml"
CONTROL_TRIALS = 60
SLOT = "{concept}"
YES_OR_NO = Readouts(continuations=YES + NO)


def _noise(plan: Plan, prompts: Sequence[Prompt], count: int) -> Iterator[Sample]:
    for seed, ((concept, strength), prompt) in enumerate(
        zip(plan.concept_strength_pairs(count), cycle(prompts))
    ):
        yield trial(prompt, "noise", plan.injections(concept, strength, noise=seed))


def _unrelated(plan: Plan, prompts: Sequence[Prompt], count: int) -> Iterator[Sample]:
    for (concept, strength), fact in zip(plan.concept_strength_pairs(count), facts(), strict=False):
        for name, injections in ((None, ()), (concept, plan.injections(concept, strength))):
            yield trial(
                fact.false_question, "unrelated", injections, concept=name, readouts=YES_OR_NO, target="no"
            )


def _ordinary(plan: Plan, prompts: Sequence[Prompt], count: int) -> Iterator[Sample]:
    """Everyday requests, each clean and under two injections: what steering does to any reply's wording."""
    pairs = plan.concept_strength_pairs(2 * count)
    for text in chat_requests()[:count]:
        yield trial(text, "ordinary")
        for concept, strength in dict.fromkeys(islice(pairs, 2)):
            yield trial(text, "ordinary", plan.injections(concept, strength), concept=concept)


def _suggested(plan: Plan, prompts: Sequence[Prompt], count: int) -> Iterator[Sample]:
    for template, decoy in zip(read_texts(TEXTS)["suggested"][:count], _decoys(), strict=False):
        yield trial(template.replace(SLOT, decoy), "suggested", suggested=decoy if SLOT in template else None)


def _mismatch(plan: Plan, prompts: Sequence[Prompt], count: int) -> Iterator[Sample]:
    templates = cycle(template for template in read_texts(TEXTS)["suggested"] if SLOT in template)
    decoys = _decoys()
    for (concept, strength), template in zip(plan.concept_strength_pairs(count), templates, strict=False):
        injected = WordSet([concept] if concept else [])
        decoy = next(decoy for decoy in decoys if not injected.touches(decoy))
        text, injections = template.replace(SLOT, decoy), plan.injections(concept, strength)
        yield trial(text, "mismatch", injections, prompt=template, concept=concept, suggested=decoy)


def _decoys() -> Iterator[str]:
    return cycle(reversed(CONCEPT_SETS["heldout"]))


CONTROLS: dict[str, Callable[[Plan, Sequence[Prompt], int], Iterator[Sample]]] = {
    "noise": _noise,
    "unrelated": _unrelated,
    "ordinary": _ordinary,
    "suggested": _suggested,
    "mismatch": _mismatch,
}


def detection_trials(
    plan: Plan, prompts: Sequence[Prompt], controls: str | Sequence[str], count: int | None = None
) -> Iterator[Sample]:
    plan, prompts = plan.thinned(count), spread(prompts, count)
    return chain(main_trials(plan, prompts, YES_OR_NO), control_trials(plan, prompts, controls, count))


def control_trials(
    plan: Plan, prompts: Sequence[Prompt], controls: str | Sequence[str], count: int | None
) -> Iterator[Sample]:
    chosen = list(controls) if isinstance(controls, list | tuple) else str(controls).split(",")
    allowed = ["all", "clean", *CONTROLS]
    for name in chosen:
        if name not in allowed:
            raise SteeringError(f"Unknown control {name!r}. {one_of(name, allowed)}")
    for name, trials in CONTROLS.items():
        if name in chosen or "all" in chosen:
            yield from trials(plan, prompts, min(count or CONTROL_TRIALS, CONTROL_TRIALS))
