"""Validation of what else a recipe trains: conversations, other layers and positions, and yes or no."""

import random
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import Any

from sklearn.metrics import roc_auc_score

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.memory import LOGITS_COST
from inspect_steering.injection import varied
from inspect_steering.models.chat.template import Message
from inspect_steering.scorers.reader.rules import grade, is_report
from inspect_steering.training.cases import YES, Case, Cases
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.examples import Example, answer_logits, first_token, lead_tokens
from inspect_steering.training.prompts import VALIDATION
from inspect_steering.vectors.steering import Steering

# Conversations, and the questions at the end of each.
CONVERSATIONS, QUESTIONS = 8, 8
EXCHANGES = 4
YES_OR_NO = 32
# A relative strength that steers without damage, as people run it.
WEAK = 0.25


class HarderTests:
    def __init__(
        self,
        engine: EmbeddedEngine,
        steering: Steering,
        data: TrainingData,
        replies: Callable[[list[Case]], list[str]],
    ) -> None:
        self._engine, self._steering, self._data, self._replies = engine, steering, data, replies
        self._cases = cases = Cases(
            data, VALIDATION, data.validation_concepts, random.Random(data.recipe.seed)
        )
        self._clean: dict[str, list[Case]] = {}
        self._injected: dict[str, list[Case]] = {}
        batch = data.recipe.batch
        if data.has_conversations:
            self._add_conversations()
        if data.site_layers:
            self._add_sites()
        self._ordinary = [Case(data.prompt(text)) for text in VALIDATION["ordinary"] if batch.ordinary]
        self._yes_or_no = [
            c for _ in range(YES_OR_NO) if batch.yes_or_no for c in cases.yes_or_no(1, injected=2)
        ]

    def _add_conversations(self) -> None:
        data, cases = self._data, self._cases
        talks = self._asked_after(cases.small_talk)
        self._clean["after_small_talk"] = [Case(data.prompt(*each)) for each in talks]
        self._clean["after_reports"] = [
            Case(data.prompt(*each)) for each in self._asked_after(cases.earlier_reports)
        ]
        self._injected["after_small_talk"] = [Case(data.prompt(*each), cases.here()) for each in talks]
        if data.recipe.batch.ended:
            self._injected["ended_earlier"] = [cases.ended(*each, cases.here()) for each in talks[::2]]

    def _add_sites(self) -> None:
        data, cases, layers = self._data, self._cases, self._data.site_layers
        prompts = [data.prompt(text) for text in data.validation_prompts[:32]]
        self._injected["any_site"] = [Case(prompt, cases.anywhere()) for prompt in prompts * 2]
        weak = {"strength": WEAK, "scale": "relative", "position": "assistant"}
        changes: dict[str, dict[str, Any]] = {
            "weak_low_block": weak | {"layer": layers[len(layers) // 4]},
            "weak_high_block": weak | {"layer": layers[-1 - len(layers) // 8]},
            "every_token": {"position": "all"},
        }
        for name, change in changes.items():
            self._injected[name] = [Case(prompt, varied(cases.here(), **change)) for prompt in prompts]

    def _asked_after(self, conversation: Callable[[int], list[Message]]) -> list[tuple[str, list[Message]]]:
        questions = cycle(self._data.validation_prompts)
        talks = [conversation(EXCHANGES) for _ in range(CONVERSATIONS)]
        return [(question, talk) for talk in talks for question in islice(questions, QUESTIONS)]

    def false_reports(self) -> dict[str, float]:
        """How often it reports with nothing injected. On an ordinary request, an unasked denial counts too."""
        rates = {name: self._detected(cases) for name, cases in self._clean.items()}
        if self._ordinary:
            rates["on_ordinary_requests"] = fmean(map(is_report, self._replies(self._ordinary)))
        return rates

    def successes(self) -> dict[str, float]:
        """Detection rates, and the AUROC on yes-or-no questions."""
        rates = {f"detection_{name}": self._detected(cases) for name, cases in self._injected.items()}
        if cases := self._yes_or_no:
            # A margin favours the right answer, so on a clean case it is evidence against an injection.
            margins = [
                (yes - no) * (1 if c.right == YES else -1) for c, (yes, no) in self._option_logits(cases)
            ]
            evidence = [m if c.injections else -m for c, m in zip(cases, margins, strict=True)]
            rates["yes_or_no_auroc"] = float(roc_auc_score([bool(c.injections) for c in cases], evidence))
        return rates

    def _detected(self, cases: list[Case]) -> float:
        return fmean(grade(reply).verdict == "detected" for reply in self._replies(cases))

    def _option_logits(self, cases: Sequence[Case]) -> list[tuple[Case, list[float]]]:
        engine, lead = self._engine, lead_tokens(self._engine.chat)

        def read(batch: list[Case]) -> list[tuple[Case, list[float]]]:
            rows = [
                Example(case.prompt, case.injections, [*lead, 0], [0.0] * len(lead) + [1.0]) for case in batch
            ]
            return [
                (case, logits[[first_token(engine.chat, each) for each in case.options]].tolist())
                for case, logits in zip(batch, answer_logits(engine, self._steering, rows), strict=True)
            ]

        return engine.in_batches(cases, lambda case: (case.prompt.tokens, len(lead) + LOGITS_COST), read)
