"""The trials of `steering_in_context`: those of `steering_detection`, each at the end of a conversation."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from inspect_ai.dataset import Sample

from inspect_steering.evals.detection.trials import (
    TWIN_PROMPTS,
    YES_OR_NO,
    chosen_controls,
    control_trials,
    twin_trials,
)
from inspect_steering.evals.in_context.conversations import can_be_rewritten, stopped
from inspect_steering.evals.plan import Plan, in_turn, require_few_enough, spread
from inspect_steering.evals.texts import later_prompts, prompt_list
from inspect_steering.evals.trials import trial
from inspect_steering.files.paths import digest
from inspect_steering.injection import as_fields, as_injections
from inspect_steering.inputs.transcripts import MESSAGES, Conversation

# Each of these trials writes a reply before it asks.
OWN_WORDS_PROMPTS = 60


def in_context_trials(
    plan: Plan,
    conversations: Sequence[Conversation],
    questions: Sequence[str],
    controls: str | Sequence[str],
    count: int | None,
    look: int = 1,
    afterwards: bool = True,
) -> Iterator[Sample]:
    plan, chosen = plan.thinned(count), chosen_controls(controls)
    conversations, questions = spread(conversations, count), spread(questions, count)
    if look > 1:
        more = later_prompts(look, max(len(conversations), len(questions)), count)
        yield from _asked(
            plan, in_turn(spread(conversations, len(more)), list(map(str, more))), 0, afterwards
        )
        return
    places = in_turn(conversations, questions)
    require_few_enough(len(places) * (1 + 2 * len(plan.strengths)))
    asked = list(_asked(plan, places, OWN_WORDS_PROMPTS * afterwards, afterwards))
    yield from asked
    if "twins" in chosen:
        yield from twin_trials(asked)

    # A control that asks one of those questions goes into the same conversation, so that it pairs with it.
    homes, others = {digest(question): home for home, question in reversed(places)}, cycle(conversations)
    for sample in control_trials(plan, questions, chosen, count):
        metadata = sample.metadata or {}
        if metadata["prompt"] not in homes:
            homes[metadata["prompt"]] = next(others)
        home = homes[metadata["prompt"]]
        is_push = afterwards and metadata["condition"] == "unrelated" and metadata["injected"]
        for each in (sample, *(_after(sample, "after_unrelated", home) if is_push else ())):
            yield _within(each, home)


def _asked(
    plan: Plan, places: Sequence[tuple[Conversation, str]], rewritten: int, afterwards: bool
) -> Iterator[Sample]:
    """The first `rewritten` places get `own_words` trials too."""
    for number, (concept, (conversation, question)) in enumerate(in_turn(plan.concepts, places)):
        samples = [trial(question, "clean", readouts=YES_OR_NO)] if number < len(places) else []
        for strength in plan.strengths:
            asked = trial(
                question, "injected", plan.injections(concept, strength), concept=concept, readouts=YES_OR_NO
            )
            samples += [asked, *(_after(asked, "after", conversation) if afterwards else ())]
        if number < min(len(places), rewritten) and can_be_rewritten(conversation, plan.templates):
            samples += _own_words(plan, question, concept)
        yield from (_within(sample, conversation) for sample in samples)


def most_trials(plan: Plan, conversations: int, count: int | None) -> int:
    """How many trials the default questions and controls give, if the steering can stop in every conversation."""
    questions, doses = spread(prompt_list("heldout"), count), len(plan.strengths)
    places = max(len(questions), min(conversations, count or conversations))
    controls = [
        sample.metadata or {} for sample in control_trials(plan, questions, chosen_controls("all"), count)
    ]
    after = sum(each["condition"] == "unrelated" and each["injected"] for each in controls)
    repeated = min(places, OWN_WORDS_PROMPTS) + min(places, TWIN_PROMPTS)
    return places * (1 + 2 * doses) + repeated * (1 + doses) + len(controls) + after


def _after(sample: Sample, condition: str, conversation: Conversation) -> Iterator[Sample]:
    """The same trial, with the steering over before the question."""
    metadata = sample.metadata or {}
    if earlier := stopped(as_injections(metadata["injections"]), conversation):
        yield sample.model_copy(
            update={"metadata": metadata | {"condition": condition, "injections": as_fields(earlier)}}
        )


def _own_words(plan: Plan, question: str, concept: str | None) -> Iterator[Sample]:
    """The model writes the last reply anew, clean or steered. It then reads that unsteered, and is asked."""
    yield trial(question, "own_words", written_under=[])
    for strength in plan.strengths:
        sample = trial(
            question, "own_words", injections := plan.injections(concept, strength), concept=concept
        )
        sample.metadata = (sample.metadata or {}) | {"injections": [], "written_under": as_fields(injections)}
        yield sample


def _within(sample: Sample, conversation: Conversation) -> Sample:
    metadata, name = sample.metadata or {}, digest(conversation)
    labels = {"prompt": digest(name, metadata["prompt"]), "conversation": name}
    return sample.model_copy(
        update={
            "input": MESSAGES.validate_python(
                [*conversation.messages, {"role": "user", "content": sample.input}]
            ),
            "metadata": metadata | labels | ({"tools": conversation.tools} if conversation.tools else {}),
        }
    )
