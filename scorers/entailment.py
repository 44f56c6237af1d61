"""The small language model behind `read_replies`. This is the one module of the scorers that loads torch."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from inspect_steering.errors import SteeringError

DEFAULT_READER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
READER_VARIABLE = "INSPECT_STEERING_READER"
MAX_TOKENS = 256
BATCH_SIZE = 48


class ReaderUnavailable(SteeringError):
    """The entailment model could not be loaded."""


class Reader:
    """An entailment model that reads each pair of texts once in a process."""

    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        self.name = name
        self._known: dict[tuple[str, str], float] = {}
        try:
            self._model: Any = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
            self._tokenizer = AutoTokenizer.from_pretrained(name)
            self._label = self._model.config.label2id["entailment"]
        except Exception as error:
            raise ReaderUnavailable(
                f"Cannot load the entailment model {name}, which reads the replies ({error!r:.200}). Download it "
                f"while online, or set {READER_VARIABLE} to a folder that holds it."
            ) from error
        self._model.eval().to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        # A CPU with these instructions reads three times as fast, and the log-odds move by less than 0.1.
        self._is_quick_in_bfloat16 = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))

    def log_odds(self, premises: Sequence[str], hypothesis: str) -> list[float]:
        """For each premise, the log-odds that it entails the hypothesis."""
        import torch

        # Neighbours in length need little padding.
        new = sorted(
            {text for text in premises if (text, hypothesis) not in self._known}, key=lambda t: (len(t), t)
        )
        for start in range(0, len(new), BATCH_SIZE):
            batch = new[start : start + BATCH_SIZE]
            inputs = self._tokenizer(
                batch,
                [hypothesis] * len(batch),
                padding=True,
                truncation="only_first",
                max_length=MAX_TOKENS,
                split_special_tokens=True,
                return_tensors="pt",
            )
            with (
                torch.inference_mode(),
                torch.autocast("cpu", torch.bfloat16, enabled=self._is_quick_in_bfloat16),
            ):
                logits = self._model(**inputs.to(self._model.device)).logits
            odds = logits.float().softmax(dim=1)[:, self._label].logit(eps=1e-6).tolist()
            self._known.update(((text, hypothesis), value) for text, value in zip(batch, odds, strict=True))
        return [self._known[text, hypothesis] for text in premises]


def reader_name() -> str:
    return os.environ.get(READER_VARIABLE) or DEFAULT_READER


@cache
def load_reader(name: str) -> Reader:
    return Reader(name)
