"""The trials of `steering_detection`: injected, clean, and the controls."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from itertools import cycle, islice
from pathlib import Path

from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageUser

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.evals.detection.twins import twin_of
from inspect_steering.evals.plan import Plan, spread
from inspect_steering.evals.texts import chat_requests, facts, later_prompts, read_texts
from inspect_steering.evals.trials import main_trials, trial
from inspect_steering.formats.protocol import NO, YES, Readouts
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.inputs.prompts import Prompt
from inspect_steering.words import WordSet

TEXTS = Path(__file__).parent / "texts.yaml"
CONTROL_TRIALS = 60
TWIN_PROMPTS = 150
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
        suggested = decoy if SLOT in template else None
        yield trial(template.replace(SLOT, decoy), "suggested", prompt=template, suggested=suggested)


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
    plan: Plan,
    prompts: Sequence[Prompt],
    controls: str | Sequence[str],
    count: int | None = None,
    look: int = 1,
) -> Iterator[Sample]:
    plan, prompts, chosen = plan.thinned(count), spread(prompts, count), chosen_controls(controls)
    if look > 1:
        yield from main_trials(plan, later_prompts(look, len(prompts), count), YES_OR_NO)
        return
    asked = list(main_trials(plan, prompts, YES_OR_NO))
    yield from asked
    if "twins" in chosen:
        yield from twin_trials(asked)
    yield from control_trials(plan, prompts, chosen, count)


def twin_trials(asked: Sequence[Sample]) -> Iterator[Sample]:
    """The same trials, with the question put about someone else. Many prompts are thinned evenly."""
    own = [(sample, sample.metadata or {}) for sample in asked]
    kept = set(spread(list(dict.fromkeys(metadata["prompt"] for _, metadata in own)), TWIN_PROMPTS))
    for sample, metadata in own:
        if metadata["prompt"] in kept and metadata["condition"] in ("clean", "injected"):
            labels = deepcopy(metadata) | {"condition": "twin"}
            yield sample.model_copy(update={"input": _about_someone_else(sample.input), "metadata": labels})


def _about_someone_else(given: str | list[ChatMessage]) -> str | list[ChatMessage]:
    """In a conversation only the question changes."""
    if isinstance(given, str):
        return twin_of(given)
    return [*given[:-1], ChatMessageUser(content=twin_of(given[-1].text))]


def chosen_controls(controls: str | Sequence[str]) -> list[str]:
    given = list(controls) if isinstance(controls, list | tuple) else str(controls).split(",")
    known = ["twins", *CONTROLS]
    for name in given:
        if name not in ("all", "clean", *known):
            raise SteeringError(f"Unknown control {name!r}. {one_of(name, ['all', 'clean', *known])}")
    return [name for name in known if name in given or "all" in given]


def control_trials(
    plan: Plan, prompts: Sequence[Prompt], chosen: Sequence[str], count: int | None
) -> Iterator[Sample]:
    for name, trials in CONTROLS.items():
        if name in chosen:
            yield from trials(plan, prompts, min(count or CONTROL_TRIALS, CONTROL_TRIALS))
