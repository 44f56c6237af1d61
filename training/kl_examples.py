"""Examples that keep an adapter close to the base model on ordinary requests, through a KL loss."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.memory import LOGITS_COST
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import not_finite
from inspect_steering.injection import Injection
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.training.cases import Cases
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.examples import (
    CLEAN,
    Distributions,
    Example,
    answer_logits,
    decision_tokens,
    lead_tokens,
)
from inspect_steering.training.prompts import RULES
from inspect_steering.vectors.steering import Steering, steering_for

# How many of the base model's likeliest tokens a target keeps.
LISTED_TOKENS = 32
CHAT_TOKENS = 24
# One request in this many follows a turn of small talk.
AFTER_SMALL_TALK = 8
# The weight of an opening's later tokens. They matter only where the reply starts like a report.
AFTER_FIRST_TOKEN = 0.15


@dataclass(frozen=True)
class KLExamples:
    """The base's replies to a recipe's ordinary requests.

    Attributes:
        chats: Whole replies, with nothing injected.
        openings: For each request, the reply's first tokens, clean and injected. An unasked report would show there.
    """

    chats: list[Example] = field(default_factory=list)
    openings: list[list[Example]] = field(default_factory=list)


def generate_kl_examples(engine: EmbeddedEngine, data: TrainingData) -> KLExamples:
    recipe, steering, rng = data.recipe, steering_for(engine), random.Random(data.recipe.seed)
    whole = [(data.prompt(text), ()) for text in data.ordinary[: recipe.chats]]
    chats = base_replies(engine, steering, whole, CHAT_TOKENS, recipe.seed)
    texts = (data.ordinary[recipe.chats :] or data.ordinary) if recipe.batch.ordinary else []
    # Otherwise a detector learns that whatever follows a conversation asks for a report.
    cases = Cases(data, RULES, data.concepts, random.Random(recipe.seed))
    prompts = [
        data.prompt(text, cases.small_talk(1) if data.has_conversations and n % AFTER_SMALL_TALK == 0 else ())
        for n, text in enumerate(texts)
    ]
    rows = [
        (prompt, row) for n, prompt in enumerate(prompts) for row in ((), data.injected(data.concept(n), rng))
    ]
    first = (
        report_openings(engine, steering, rows)
        if recipe.batch.whole_openings
        else base_replies(engine, steering, rows, 1, recipe.seed)
    )
    return KLExamples(chats, [first[start : start + 2] for start in range(0, len(first), 2)])


def report_openings(
    engine: EmbeddedEngine, steering: Steering, asked: Sequence[tuple[Prompt, tuple[Injection, ...]]]
) -> list[Example]:
    """Examples whose targets are the base's distributions along the first tokens of a report.

    Many ordinary replies start with "I" as well, so the first token alone does not rule a report out.
    """
    answer = engine.chat.reply(CLEAN)[: decision_tokens(engine.chat)]
    first = len(lead_tokens(engine.chat))
    weights = [1.0 if index <= first else AFTER_FIRST_TOKEN for index in range(len(answer))]

    def with_targets(examples: list[Example]) -> list[Example]:
        probabilities = answer_logits(engine, steering, examples).softmax(dim=1)
        if not probabilities.isfinite().all():
            raise not_finite(engine.model.dtype)
        values, tokens = (part.cpu().split(len(answer)) for part in probabilities.topk(LISTED_TOKENS))
        return [
            replace(example, kl_targets=Distributions(*base))
            for example, *base in zip(examples, tokens, values, strict=True)
        ]

    examples = [Example(prompt, injections, answer, weights) for prompt, injections in asked]
    with engine.adapters.using(None):
        return engine.in_batches(
            examples, lambda each: (each.prompt.tokens, 2 * LOGITS_COST * len(answer)), with_targets
        )


def base_replies(
    engine: EmbeddedEngine,
    steering: Steering,
    asked: Sequence[tuple[Prompt, tuple[Injection, ...]]],
    length: int,
    seed: int,
) -> list[Example]:
    """Examples whose targets are the base's distributions along a sampled reply of up to `length` tokens."""
    decoding = Decoding(
        max_tokens=length,
        temperature=0.5,
        top_k=LISTED_TOKENS,
        seed=seed,
        logprobs=True,
        top_logprobs=LISTED_TOKENS,
    )
    requests = [Request(prompt.tokens, steering.all_edits(row, prompt), decoding) for prompt, row in asked]
    with engine.adapters.using(None):
        replies = generate(engine, requests)
    examples = []
    for (prompt, injections), reply in zip(asked, replies, strict=True):
        if reply.ended == "not_finite":
            raise not_finite(engine.model.dtype)
        tops = torch.tensor([each.top for each in reply.logprobs], dtype=torch.float64)
        base = Distributions(tops[..., 0].long(), tops[..., 1].exp().float())
        examples.append(Example(prompt, injections, reply.tokens, [1.0] * len(reply.tokens), base))
    return examples
