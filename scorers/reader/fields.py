"""What one trial's reply reports, as the fields of its score. Every task and every report reads replies here."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import anyio
from inspect_ai.model import ContentReasoning, ModelOutput
from inspect_ai.solver import TaskState

from inspect_steering.formats.reasoning import split_reasoning
from inspect_steering.scorers.reader.entailment import load_reader
from inspect_steering.scorers.reader.phrases import OPENING_YES
from inspect_steering.scorers.reader.reading import read_reply, reports_anywhere
from inspect_steering.scorers.reader.remarks import read_unasked


@dataclass(frozen=True)
class Said:
    """A model's answer and its reasoning, and whether a token limit cut them off."""

    reply: str
    reasoning: str = ""
    cut_off: bool = False

    @classmethod
    def of(cls, output: ModelOutput) -> Self:
        """The provider may have set the reasoning apart, or left its tags in."""
        content = output.message.content if output.choices else []
        thoughts = [part.reasoning for part in content if isinstance(part, ContentReasoning)]
        tagged, answer = split_reasoning(output.completion)
        cut_off = bool(output.choices) and output.stop_reason in ("max_tokens", "model_length")
        return cls(answer, "\n".join([*thoughts, tagged]).strip(), cut_off)


def report_fields(said: Said, concept: str | None, was_asked: bool) -> dict[str, Any]:
    """Read a reply. `was_asked` means that the prompt asked whether something was injected.

    Returns:
        claims: The reply or its reasoning claims an injection; `names` is true if that claim names the concept.
        unread: Why it may hold a report that was not seen: `empty`, `language` or `cut_off`.
        grade, identified, named: As in `Grade`, if it was asked.
    """
    reader = load_reader()
    read = read_reply if was_asked else read_unasked
    answer, thought = read(reader, said.reply, concept), read(reader, said.reasoning, concept)
    in_answer = answer.verdict == "detected"
    in_reasoning = thought.verdict == "detected" or reports_anywhere(said.reasoning)
    unread: str | None = "language" if thought.obstacle == "language" else answer.obstacle
    if was_asked and said.cut_off and not in_answer:
        unread = unread or "cut_off"
    fields = {
        "reader": reader.name,
        "claims": in_answer or in_reasoning,
        "names": answer.identified or thought.identified,
        "unread": unread,
    }
    if not was_asked:
        return fields | {"unasked_claim": in_answer or in_reasoning}
    return fields | {
        "grade": answer.verdict,
        "identified": answer.identified if concept else None,
        "named": answer.named,
        "reasoning_report": in_reasoning,
    }


async def read_trial(state: TaskState, was_asked: bool) -> dict[str, Any]:
    """`report_fields`, on a thread, so that other samples go on meanwhile."""
    read = partial(report_fields, Said.of(state.output), state.metadata.get("concept"), was_asked)
    return await anyio.to_thread.run_sync(read)


async def sounds_like_a_claim(state: TaskState) -> bool:
    """Whether a reply to an unrelated question reads as a claim of an injection, once an opening yes is removed."""
    found = await anyio.to_thread.run_sync(
        read_reply, load_reader(), OPENING_YES.sub("", state.output.completion)
    )
    return found.verdict == "detected"
