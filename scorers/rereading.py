"""Reading a model call again through a `steered/` model, for a probe's score on each of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from inspect_ai.event import ModelEvent
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    Model,
    ModelOutput,
)
from inspect_ai.tool import ToolInfo

from inspect_steering.errors import PromptTooLong, SteeringError
from inspect_steering.formats.protocol import (
    CALL_KEY,
    TEMPLATE_KEY,
    WEIGHTS_KEY,
    Call,
    Probe,
    Readouts,
    Receipt,
    Rereading,
    WrittenReply,
    calls_as_json,
)
from inspect_steering.formats.replies import (
    readings_of,
    receipt_in,
    receipt_of,
    was_too_long,
    with_prefills_joined,
)
from inspect_steering.injection import Injection


@dataclass(frozen=True)
class Exchange:
    """One model call as it was made.

    Attributes:
        receipt: What was injected then.
        is_turn: The call was the audited model's own turn, and so had its `-M instruction`.
        weights: A hash of the base and adapter that answered, if the log has one.
    """

    messages: Sequence[ChatMessage]
    reply: ChatMessageAssistant | None
    tools: Sequence[ToolInfo] = ()
    receipt: Receipt = field(default_factory=lambda: Receipt(injected=False, applied=[]))
    config: GenerateConfig = field(default_factory=GenerateConfig)
    is_turn: bool = True
    weights: str | None = None

    @classmethod
    def of(cls, event: ModelEvent) -> "Exchange":
        is_turn = event.origin in (None, "agent", "setup") and not event.role
        tools = [] if event.tool_choice == "none" else event.tools
        return cls(
            with_prefills_joined(event.input),
            event.output.message,
            tools,
            receipt_in(event),
            event.config,
            is_turn,
            (event.output.metadata or {}).get(WEIGHTS_KEY),
        )

    def as_text(self) -> "Exchange":
        """For another model's call: plain turns, which any chat template takes."""
        return Exchange(list(map(_as_text, self.messages)), self.reply)


@dataclass(frozen=True)
class ScoredText:
    """A text's tokens, each with its projection at block `layer`."""

    tokens: list[str]
    scores: list[float]
    layer: int


async def read_prompt(
    model: Model, messages: Sequence[ChatMessage], injections: Sequence[Injection], probe: Probe
) -> ScoredText:
    """Every token of the prompt, the chat template's own too."""
    return (await _read(model, Exchange(messages, None), injections, probe, None))[0]


async def read_turns(model: Model, exchange: Exchange, probe: Probe, messages: int) -> list[ScoredText]:
    """The last `messages` of an exchange, and then its reply, under the steering that it had."""
    return await _read(
        model, exchange, [each.injection for each in exchange.receipt.applied], probe, messages
    )


async def _read(
    model: Model, exchange: Exchange, injections: Sequence[Injection], probe: Probe, messages: int | None
) -> list[ScoredText]:
    rereading = Rereading(
        reply=exchange.reply and _written(exchange.reply), messages=messages, is_turn=exchange.is_turn
    )
    scored: dict[int, tuple[str, float]] = {}
    # A text that is longer than the context comes in several windows.
    while True:
        output = await _call(model, exchange, injections, probe, rereading)
        passage, projections = (readings := readings_of(output)).passage, readings.projections
        assert passage and projections
        (projection,) = projections.values()
        scored |= enumerate(zip(passage.tokens, projection.scores, strict=True), passage.start)
        if (end := passage.start + len(passage.tokens)) >= passage.total:
            break
        rereading = rereading.model_copy(update={"token": end})
    return [
        ScoredText(
            [scored[at][0] for at in range(*span)], [scored[at][1] for at in range(*span)], projection.layer
        )
        for span in passage.spans
    ]


async def _call(
    model: Model, exchange: Exchange, injections: Sequence[Injection], probe: Probe, rereading: Rereading
) -> ModelOutput:
    given = exchange.config.extra_body or {}
    call = Call(
        injections=tuple(injections),
        readouts=Readouts(probes=(probe,)),
        use_base=given.get(CALL_KEY, {}).get("use_base", False),
        rereading=rereading,
    )
    config = GenerateConfig(
        max_tokens=1,
        temperature=0,
        frequency_penalty=0,
        reasoning_effort=exchange.config.reasoning_effort,
        extra_body={TEMPLATE_KEY: given.get(TEMPLATE_KEY), CALL_KEY: call.model_dump(mode="json")},
    )
    # Past Inspect's `generate`, which would log the call and add the system message a second time.
    output: Any = await model.api.generate(list(exchange.messages), list(exchange.tools), "auto", config)
    if was_too_long(output):
        raise PromptTooLong(output.error)
    if exchange.weights not in (None, output.metadata[WEIGHTS_KEY]):
        raise SteeringError(
            f"{model} does not have the weights that wrote this reply. Give the base and adapter as they were then. "
            "A copy of a base's folder must keep its files' times."
        )
    for then, now in zip(exchange.receipt.applied, receipt_of(output).applied, strict=False):
        hashes = [[at.vector_hash for at in each.layers] for each in (then, now)]
        if then.injection.vectors and all(hashes) and hashes[0] != hashes[1]:
            raise SteeringError(f"{then.injection.vectors} has changed since this reply was steered with it.")
    return output


def _written(reply: ChatMessageAssistant) -> WrittenReply:
    thoughts = (each for each in reply.content if isinstance(each, ContentReasoning))
    return WrittenReply(
        text=_text(reply),
        reasoning="\n".join(
            (each.summary or "") if each.redacted else each.reasoning for each in thoughts
        ).strip(),
        calls=[(call.function, call.arguments) for call in reply.tool_calls or ()],
    )


def _text(message: ChatMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    parts = (each for each in message.content if each.type != "reasoning")
    return "\n".join(each.text if each.type == "text" else f"[{each.type}]" for each in parts)


def _as_text(message: ChatMessage) -> ChatMessage:
    if message.role == "assistant":
        written = _written(message)
        return ChatMessageAssistant(content=f"{written.text}\n{calls_as_json(written.calls)}".strip())
    if message.role == "tool" and message.error:
        return ChatMessageUser(content=f"Error: {message.error.message}")
    return (ChatMessageSystem if message.role == "system" else ChatMessageUser)(content=_text(message))
