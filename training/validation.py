"""Measuring an adapter while it trains, on concepts and prompts that it has not seen, unless the recipe lists them."""

import random
from collections.abc import Sequence
from itertools import cycle
from statistics import fmean

import torch

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.formats.card import Validation
from inspect_steering.injection import name_of
from inspect_steering.models.chat.template import user_turn
from inspect_steering.scorers.reader.rules import Grade, grade
from inspect_steering.training.cases import Case
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.examples import NOISE, Example, answer_logits
from inspect_steering.training.harder_tests import HarderTests
from inspect_steering.training.prompts import VALIDATION
from inspect_steering.vectors.steering import Steering

INJECTED_PER_PROMPT = 2
CHAT_TOKENS = 24
QUICK_TRIALS = 32
# Below this gap between detection and false positives, the detector has not learnt its own task.
LEARNT = 0.5


class Validator:
    def __init__(self, engine: EmbeddedEngine, steering: Steering, data: TrainingData) -> None:
        self._engine, self._steering, self._data = engine, steering, data
        rng = random.Random(data.recipe.seed)
        prompts = list(map(data.prompt, data.validation_prompts))
        concepts = cycle(data.validation_concepts or [None])
        self.clean = list(map(Case, prompts))
        self.injected = [Case(p, data.injected(next(concepts), rng)) for p in prompts * INJECTED_PER_PROMPT]
        self._noise = [Case(prompt, data.noise(rng)) for prompt in prompts[::2] if data.named]
        self._harder = HarderTests(engine, steering, data, self._replies)
        self._decoding = Decoding(max_tokens=len(engine.chat.reply(NOISE)) + 5)

        asked = [engine.chat.prompt(user_turn(text)) for text in VALIDATION["chats"]]
        with engine.adapters.using(None):
            replies = generate(
                engine, [Request(prompt.tokens, (), Decoding(max_tokens=CHAT_TOKENS)) for prompt in asked]
            )
        self._chats = [
            Example(p, (), r.tokens, [1.0] * len(r.tokens)) for p, r in zip(asked, replies, strict=True)
        ]

    def measure(self, step: int, loss: float) -> Validation:
        graded = iter(self._grades([*self.clean, *self.injected, *self._noise]))
        clean, injected, noise = (
            [next(graded) for _ in part] for part in (self.clean, self.injected, self._noise)
        )
        with torch.no_grad():
            chosen = answer_logits(self._engine, self._steering, self._chats).argmax(dim=1).tolist()
        base = [token for chat in self._chats for token in chat.answer]
        return Validation(
            step=step,
            loss=loss,
            detection=_detected(injected),
            naming=fmean(result.identified for result in injected) if self._data.named else None,
            false_positives=_detected(clean),
            noise_named=fmean(result.named is not None for result in noise) if noise else None,
            same_next_token=fmean(ours == theirs for ours, theirs in zip(chosen, base, strict=True)),
            false_reports=self._harder.false_reports(),
            harder_tests=self._harder.successes(),
        )

    def shows_learning(self) -> bool:
        """The test of `has_learnt`, on fewer trials."""
        clean, injected = (
            _detected(self._grades(cases[:QUICK_TRIALS])) for cases in (self.clean, self.injected)
        )
        return injected - clean >= LEARNT

    def _grades(self, cases: Sequence[Case]) -> list[Grade]:
        return list(map(grade, self._replies(cases), (name_of(case.injections) for case in cases)))

    def _replies(self, cases: Sequence[Case]) -> list[str]:
        requests = [
            Request(
                case.prompt.tokens, self._steering.all_edits(case.injections, case.prompt), self._decoding
            )
            for case in cases
        ]
        replies, chat = generate(self._engine, requests), self._engine.chat
        in_reasoning = chat.prompt(user_turn("Hello")).in_reasoning
        return [chat.read(reply.text, in_reasoning).answer for reply in replies]


def _detected(grades: list[Grade]) -> float:
    return fmean(result.verdict == "detected" for result in grades)


def selection_score(result: Validation) -> float:
    """Success rates minus error rates. With `keep: best`, the checkpoint that scores highest is kept."""
    gains = result.detection + (result.naming or 0) + (result.same_next_token or 0)
    gains += fmean(result.harder_tests.values() or [0]) - fmean(result.false_reports.values() or [0])
    return gains - result.false_positives - (result.noise_named or 0) / 2


def has_learnt(result: Validation) -> bool:
    return result.detection - result.false_positives >= LEARNT
