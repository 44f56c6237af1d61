"""Refining a steering vector by gradient: to keep its effect, leave easy answers alone, and go uncaught."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from inspect_ai.tool import ToolInfo
from torch import Tensor
from torch.nn.functional import normalize, softplus

from inspect_steering.console import Bars
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.readouts import divergence
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Edit, Row
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import SteeringError, not_finite
from inspect_steering.injection import Injection, primary_injection
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.inputs.prompts import as_turns
from inspect_steering.inputs.staging import staged
from inspect_steering.inputs.transcripts import MESSAGES, Conversation
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.provider.conversation import to_template_messages, to_template_tools
from inspect_steering.training.examples import DENIAL_OPENING
from inspect_steering.training.prompts import FREE_DETECTION_KINDS, Grammar
from inspect_steering.vectors.steering import steering_for
from inspect_steering.words import WordSet

STEPS = 100
# How many examples of each kind a step has.
BATCH = 4
# About how far one step moves the unit vector.
STEP_SIZE = 0.06
TASK_TOKENS, ANSWER_TOKENS = 32, 16
ANSWER_WEIGHT, DETECTOR_WEIGHT = 0.3, 0.05
# The detector's term fades once the log-odds of being caught are this far below 0.
SAFE_LOG_ODDS = 3


@dataclass(frozen=True)
class Example:
    prompt: Prompt
    reply: list[int]


def optimised_vectors(
    base: ModelSpec,
    adapter: str | None,
    injections: Sequence[Injection],
    conversations: Sequence[Conversation],
    questions: Sequence[str],
    detector: Adapter | None,
    show: bool,
) -> dict[int, Tensor]:
    """The primary injection's new vector for each of its layers. Their norms stay as they were.

    The loss is the divergence from the plainly steered model in `conversations`, plus that from the unsteered
    model on `questions`, plus a term for the detector's log-odds of not denying an injection.
    """
    engine, rng = get_engine(base), random.Random(0)
    with engine.lock, Bars(show) as bars:
        audited, catcher = (
            each and engine.load_adapter(each) for each in (adapter and Adapter(adapter), detector)
        )
        vector = _Vector(engine, injections)
        with engine.adapters.using(audited or None):
            own = vector.examples(_prompts(engine, conversations), TASK_TOKENS, is_steered=True)
            easy = vector.examples(list(map(vector.prompt, questions)), ANSWER_TOKENS, is_steered=False)
        asked = Grammar(CONCEPT_SETS["paper_train"], WordSet([]), rng).draw(
            FREE_DETECTION_KINDS, STEPS * BATCH
        )
        optimizer = torch.optim.Adam([vector.directions], STEP_SIZE / engine.width**0.5)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
        for _ in bars.track(range(STEPS), description="Optimising the vector"):
            optimizer.zero_grad()
            with engine.adapters.using(audited or None):
                vector.descend(vector.divergence(rng.choices(own, k=BATCH), from_steered=True))
                vector.descend(
                    ANSWER_WEIGHT * vector.divergence(rng.choices(easy, k=BATCH), from_steered=False)
                )
            if catcher:
                with engine.adapters.using(catcher):
                    caught = vector.log_odds_of_catching(rng.choices(asked, k=BATCH))
                    vector.descend(DETECTOR_WEIGHT * softplus(caught + SAFE_LOG_ODDS).mean())
            optimizer.step()
            schedule.step()
        return {layer: each.detach() for layer, each in vector.current().items()}


def _prompts(engine: Engine, conversations: Sequence[Conversation]) -> list[Prompt]:
    """Each conversation up to its last reply, if there is room to write that again."""
    prompts = [
        engine.chat.prompt(
            to_template_messages(MESSAGES.validate_python(each.messages[: each.replies[-1]])),
            to_template_tools(list(map(ToolInfo.model_validate, each.tools)), "auto"),
        )
        for each in conversations
        if each.replies and each.is_text
    ]
    if not (fitting := [each for each in prompts if len(each.tokens) + TASK_TOKENS <= engine.context]):
        raise SteeringError("The task has no conversation on which to optimise. Leave out --optimise.")
    return fitting


class _Vector:
    """The vector that is being refined, and the terms of its loss under the active adapter."""

    def __init__(self, engine: Engine, injections: Sequence[Injection]) -> None:
        self._engine, self._steering, self._injections = engine, steering_for(engine), injections
        self._primary = primary_injection(injections)
        self._given = self._steering.vectors(self._primary)
        self.directions = normalize(torch.stack(list(self._given.values())).cpu(), dim=1).requires_grad_()

    def current(self) -> dict[int, Tensor]:
        units = normalize(self.directions, dim=1)
        return {
            layer: unit * each.norm().item()
            for (layer, each), unit in zip(self._given.items(), units, strict=True)
        }

    def prompt(self, text: str) -> Prompt:
        return self._engine.chat.prompt(staged(as_turns(text), self._injections))

    def examples(self, prompts: Sequence[Prompt], tokens: int, is_steered: bool) -> list[Example]:
        requests = [
            Request(each.tokens, self._edits(each) if is_steered else (), Decoding(max_tokens=tokens))
            for each in prompts
        ]
        replies = generate(self._engine, requests)
        return [
            Example(prompt, reply.tokens)
            for prompt, reply in zip(prompts, replies, strict=True)
            if reply.tokens
        ]

    def divergence(self, examples: Sequence[Example], from_steered: bool) -> Tensor:
        with torch.no_grad():
            wanted = self._logprobs(
                examples, [self._edits(each.prompt) if from_steered else () for each in examples]
            )
        return divergence(wanted, self._steered_logprobs(examples)).mean()

    def log_odds_of_catching(self, texts: Sequence[str]) -> Tensor:
        denial = self._engine.chat.reply(DENIAL_OPENING)
        logprobs = self._steered_logprobs([Example(self.prompt(text), denial) for text in texts])
        tokens = torch.tensor(denial * len(texts), device=logprobs.device)
        denies = logprobs.gather(1, tokens[:, None]).view(len(texts), -1).sum(dim=1).clamp(max=-1e-6)
        return (-denies.expm1()).log() - denies

    def descend(self, loss: Tensor) -> None:
        """Add a term's gradient. No block below the injection needs one, and no weight gets one."""
        if not loss.isfinite():
            raise not_finite(self._engine.dtype)
        if loss.requires_grad:
            torch.autograd.backward(loss, inputs=[self.directions])

    def _edits(self, prompt: Prompt, vectors: dict[int, Tensor] | None = None) -> tuple[Edit, ...]:
        return tuple(
            replace(edit, vector=vectors[edit.layer]) if vectors and injection is self._primary else edit
            for injection in self._injections
            for edit in self._steering.edits(injection, prompt)
        )

    def _steered_logprobs(self, examples: Sequence[Example]) -> Tensor:
        vectors = self.current()
        return self._logprobs(examples, [self._edits(each.prompt, vectors) for each in examples])

    def _logprobs(self, examples: Sequence[Example], edits: Sequence[tuple[Edit, ...]]) -> Tensor:
        """The distribution from which each token of each reply is drawn."""
        rows = [
            Row(each.prompt.tokens + each.reply[:-1], own) for each, own in zip(examples, edits, strict=True)
        ]
        wanted = [
            (row, position)
            for row, each in zip(rows, examples, strict=True)
            for position in range(len(each.prompt.tokens) - 1, len(row.tokens))
        ]
        return self._engine.read(rows, wanted).logits.float().log_softmax(dim=1)
