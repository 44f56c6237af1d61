"""An engine's reply as Inspect's `ModelOutput`."""

from typing import Any

from inspect_ai.model import ChatCompletionChoice, Logprob, Logprobs, ModelOutput, ModelUsage, TopLogprob

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import Reply
from inspect_steering.engine.request import Request
from inspect_steering.protocol import READINGS_KEY, RECEIPT_KEY, UNANSWERED_KEY, Readings, Receipt
from inspect_steering.provider.conversation import assistant_message
from inspect_steering.reasoning import ends_in_reasoning, opens_reasoning


def model_output(
    engine: Engine,
    model: str,
    request: Request,
    reply: Reply,
    receipt: Receipt,
    readings: Readings,
    notes: tuple[str, ...],
    has_tools: bool,
) -> ModelOutput:
    opened = opens_reasoning(engine.chat.decode(request.prompt[-8:]))
    text = ("<think>" if opened else "") + reply.text
    message = assistant_message(text, model, has_tools)
    ended: Any = "tool_calls" if message.tool_calls else reply.ended
    metadata: dict[str, Any] = {
        RECEIPT_KEY: receipt.model_dump(mode="json", exclude_none=True),
        "engine": engine.facts,
    }
    if taken := readings.model_dump(exclude_none=True):
        metadata[READINGS_KEY] = taken
    if ends_in_reasoning(text):
        metadata[UNANSWERED_KEY] = True
    if notes:
        metadata["notes"] = list(notes)
    prompt, written = len(request.prompt), len(reply.tokens)
    return ModelOutput(
        model=model,
        choices=[ChatCompletionChoice(message=message, stop_reason=ended, logprobs=_logprobs(engine, reply))],
        usage=ModelUsage(input_tokens=prompt, output_tokens=written, total_tokens=prompt + written),
        metadata=metadata,
    )


def _logprobs(engine: Engine, reply: Reply) -> Logprobs | None:
    def entry(token: int, logprob: float) -> dict[str, Any]:
        text = str(engine.chat.tokenizer.decode([token]))
        return {"token": text, "logprob": logprob, "bytes": list(text.encode())}

    if not reply.logprobs:
        return None
    return Logprobs(
        content=[
            Logprob(
                **entry(token, each.logprob), top_logprobs=[TopLogprob(**entry(*top)) for top in each.top]
            )
            for token, each in zip(reply.tokens, reply.logprobs, strict=True)
        ]
    )
