"""An engine's reply as Inspect's `ModelOutput`."""

import logging
from dataclasses import replace
from functools import cache
from typing import Any

from inspect_ai.model import ChatCompletionChoice, Logprob, Logprobs, ModelOutput, ModelUsage, TopLogprob

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.sampling import SAMPLING
from inspect_steering.formats.protocol import (
    READINGS_KEY,
    RECEIPT_KEY,
    SAMPLING_KEY,
    TOO_LONG_KEY,
    UNANSWERED_KEY,
    Receipt,
)
from inspect_steering.provider.conversation import assistant_message
from inspect_steering.provider.job import Job, PreparedJob

SLOW_PATH = (
    "this model's cache does not give its own logits, so each token is computed from the start, which is slow"
)
RETOKENISED = (
    "this reply's text splits into other tokens than the model wrote, so a later turn will not be one unbroken "
    "steered run"
)


@cache
def _warn_of_slow_path(model: str) -> None:
    logging.getLogger(__name__).warning("%s: %s.", model, SLOW_PATH)


def too_long_output(job: Job, error: Exception) -> ModelOutput:
    """The output for a prompt that is too long. Inspect's agents respond by shortening the conversation."""
    output = ModelOutput.from_content(job.model_name, "", "model_length", error=str(error))
    return output.model_copy(update={"usage": ModelUsage(), "metadata": {TOO_LONG_KEY: True}})


def model_output(engine: Engine, prepared: PreparedJob, reply: Reply, receipt: Receipt) -> ModelOutput:
    job, notes = prepared.job, list(prepared.notes)
    read = prepared.chat.read(
        reply.text, prepared.request.in_reasoning, job.tools, is_whole=reply.ended == "stop"
    )
    if job.one_call and read.calls and len(read.calls) > 1:
        notes.append(f"parallel_tool_calls is off: only the first of {len(read.calls)} calls was kept")
        read = replace(read, calls=read.calls[:1])
    if job.must_call:
        notes.append("tool_choice decides which tools are offered, and does not force a call")
    if reply.path == "plain":
        notes.append(SLOW_PATH)
        _warn_of_slow_path(job.model_name)
    notes += receipt.notes
    steers_replies = any("assistant" in each.injection.positions for each in prepared.steered)
    if steers_replies and _is_retokenised(prepared, reply):
        notes.append(RETOKENISED)
    if reply.ended == "loop":
        notes.append("the reply was ended where it began to loop")
    message = assistant_message(read, job.model_name)
    ended: Any = "tool_calls" if read.calls or (message.tool_calls and reply.ended == "stop") else reply.ended
    # Inspect has no word for a loop. The reply had nothing more to say, so it was not cut off.
    ended = "stop" if ended == "loop" else ended
    metadata: dict[str, Any] = {
        RECEIPT_KEY: receipt.as_json(),
        "engine": engine.facts | {"path": reply.path},
    }
    if taken := reply.readings.model_dump(exclude_none=True):
        metadata[READINGS_KEY] = taken
    if sampling := job.decoding.model_dump(include=set(SAMPLING), exclude_defaults=True):
        metadata[SAMPLING_KEY] = sampling
    if reply.row.reused:
        metadata["reused_tokens"] = reply.row.reused
    if read.is_unanswered:
        metadata[UNANSWERED_KEY] = True
    if notes:
        metadata["notes"] = notes
    prompt, written = len(prepared.request.prompt), len(reply.tokens)
    return ModelOutput(
        model=job.model_name,
        choices=[ChatCompletionChoice(message=message, stop_reason=ended, logprobs=_logprobs(engine, reply))],
        usage=ModelUsage(input_tokens=prompt, output_tokens=written, total_tokens=prompt + written),
        metadata=metadata,
    )


def _is_retokenised(prepared: PreparedJob, reply: Reply) -> bool:
    chat = prepared.chat
    written = [token for token in reply.tokens if token not in chat.end_tokens]
    return chat.after_prompt(chat.decode(written)) != written


def _logprobs(engine: Engine, reply: Reply) -> Logprobs | None:
    def entry(token: int, logprob: float) -> dict[str, Any]:
        text = str(engine.chat.tokenizer.decode([token]))
        return {"token": text, "logprob": logprob, "bytes": list(text.encode())}

    if not reply.logprobs:
        return None
    content = []
    for token, each in zip(reply.tokens, reply.logprobs, strict=True):
        likeliest = [TopLogprob(**entry(*top)) for top in each.top]
        content.append(Logprob(**entry(token, each.logprob), top_logprobs=likeliest))
    return Logprobs(content=content)
