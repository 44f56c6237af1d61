"""Samples that carry injections."""

from collections.abc import Iterator, Sequence
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage
from pydantic import TypeAdapter

from inspect_steering.evals.plan import Plan, in_turn, require_few_enough
from inspect_steering.files.paths import digest
from inspect_steering.files.prompts import Prompt
from inspect_steering.injection import Injection, primary_injection
from inspect_steering.protocol import Readouts
from inspect_steering.records import TrialMetadata

_MESSAGES = TypeAdapter(list[ChatMessage])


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
        "injections": [each.model_dump(mode="json", exclude_defaults=True) for each in injections],
    }
    if readouts:
        metadata["readouts"] = readouts.model_dump(mode="json", exclude_defaults=True)
    return Sample(  # inspect-evals-lint: ignore[sample_ids] -- steering_task numbers the samples
        input=text if isinstance(text, str) else _MESSAGES.validate_python(text),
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
