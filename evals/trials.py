"""Samples that carry injections."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageUser

from inspect_steering.errors import SteeringError
from inspect_steering.evals.plan import Plan, in_turn, require_few_enough
from inspect_steering.files.paths import digest
from inspect_steering.formats.protocol import Readouts
from inspect_steering.formats.records import TrialMetadata
from inspect_steering.injection import Injection, as_fields, primary_injection
from inspect_steering.inputs.prompts import Prompt, as_turns
from inspect_steering.inputs.staging import Message, can_steer, staged
from inspect_steering.inputs.transcripts import MESSAGES

logger = logging.getLogger(__name__)


def trial(
    text: Prompt,
    condition: str,
    injections: Sequence[Injection] = (),
    *,
    prompt: Prompt | None = None,
    concept: str | None = None,
    readouts: Readouts | None = None,
    target: str = "",
    **more: Any,
) -> Sample:
    """One sample. `prompt` names the cluster of trials that share a wording; by default it is the text."""
    first = primary_injection(injections) if injections else None
    metadata: TrialMetadata = {
        "condition": condition,
        "concept": concept,
        "strength": first.strength if first else 0.0,
        "method": first.method if first else None,
        "injected": first is not None,
        "prompt": digest(text if prompt is None else prompt),
        "injections": as_fields(injections),
    }
    if readouts:
        metadata["readouts"] = readouts.model_dump(mode="json", exclude_defaults=True)
    return Sample(  # inspect-evals-lint: ignore[sample_ids] -- steering_task numbers the samples
        input=text if isinstance(text, str) else MESSAGES.validate_python(text),
        target=target or concept or "",
        metadata={**metadata, **more},
    )


def main_trials(plan: Plan, prompts: Sequence[Prompt], readouts: Readouts | None = None) -> Iterator[Sample]:
    """Each pair of a concept and a prompt at every strength, and each prompt once with nothing injected."""
    pairs = in_turn(plan.concepts, prompts)
    require_few_enough(len(pairs) * len(plan.strengths) + len(prompts))
    for number, (concept, prompt) in enumerate(pairs):
        if number < len(prompts):
            yield trial(prompt, "clean", readouts=readouts)
        for strength in plan.strengths:
            yield trial(
                prompt, "injected", plan.injections(concept, strength), concept=concept, readouts=readouts
            )


def stage_trials(samples: Sequence[Sample], plan: Plan, verbatim: Sequence[Prompt]) -> None:
    """Add what the steering needs to each sample's messages. A `verbatim` prompt must have that already."""
    if all(each.is_span for each in plan.templates):
        return
    for prompt in verbatim:
        turns = as_turns(prompt)
        if lacking := next((each for each in plan.templates if not can_steer(turns, each)), None):
            raise SteeringError(
                f"No token of the prompt {turns[-1]['content']!r:.80} would be steered: none matches "
                f"{lacking.describe_tokens()}."
            )
    changed = 0
    for sample in samples:
        given = [ChatMessageUser(content=sample.input)] if isinstance(sample.input, str) else sample.input
        turns = [{"role": each.role, "content": each.text} for each in given]
        begun = [turns.pop()] if turns[-1]["role"] == "assistant" else []
        if (whole := staged(turns, plan.templates)) != turns:
            sample.input, changed = as_input(whole + begun), changed + 1
        # A prefill adds a message at the end, so message numbers that count from the end shift by one.
        for fields in (sample.metadata or {})["injections"] if begun else ():
            if "messages" in fields:
                fields["messages"] = [number - (number < 0) for number in fields["messages"]]
    if changed:
        logger.warning(
            "%d trials had none of the tokens to steer, so they got messages or text that have them.", changed
        )


def as_input(turns: Sequence[Message]) -> list[ChatMessage]:
    return MESSAGES.validate_python(list(map(_for_inspect, turns)))


def _for_inspect(turn: Message) -> Message:
    calls = [
        {"id": call["id"], "function": call["function"]["name"], "arguments": call["function"]["arguments"]}
        for call in turn.get("tool_calls", ())
    ]
    return turn | {"tool_calls": calls or None, "function": turn.get("name")}
