"""The small language model behind `read_replies`."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from inspect_steering.errors import SteeringError
from inspect_steering.models.threads import release_helper_threads

DEFAULT_READER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
# The thresholds in `reading.py` were set on these weights.
READER_REVISION = "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8"
READER_VARIABLE = "INSPECT_STEERING_READER"
MAX_TOKENS = 256
BATCH_SIZES = {"cpu": 16, "cuda": 128}

# Scorers call from many threads, and one reading keeps every core busy.
_ONE_AT_A_TIME = threading.RLock()


class Reader:
    """An entailment model that reads each pair of texts once in a process.

    It runs in float32 on every device. In half precision a borderline reply's grade would depend on its batch.
    """

    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer
        from transformers.utils import logging

        from inspect_steering.models.products import use_onednn

        logging.disable_progress_bar()
        revision = READER_REVISION if name == DEFAULT_READER else None
        self.name = f"{name}@{revision}" if revision else name
        self._known: dict[tuple[str, str], float] = {}
        self._waiting: set[tuple[str, str]] = set()
        try:
            self._model: Any = AutoModelForSequenceClassification.from_pretrained(
                name, revision=revision, dtype=torch.float32
            )
            self._tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
            self._label = self._model.config.label2id["entailment"]
        except Exception as error:
            raise SteeringError(
                f"Cannot load the entailment model {name}, which reads the replies ({error!r:.200}). Download it "
                f"while online, or set {READER_VARIABLE} to a folder that holds it."
            ) from error
        self._model.eval().to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        use_onednn(self._model)
        self.batch_size = BATCH_SIZES.get(self._model.device.type, BATCH_SIZES["cpu"])
        for module in self._model.modules():
            if type(module).__module__.endswith("deberta_v2") and hasattr(module, "pos_ebd_size"):
                module.register_forward_pre_hook(_keep_near_distances, with_kwargs=True)

    def log_odds(self, premises: Sequence[str], hypothesis: str) -> list[float]:
        """For each premise, the log-odds that it entails the hypothesis."""
        pairs = [(text, hypothesis) for text in premises]
        if unread := [pair for pair in pairs if pair not in self._known]:
            # A batch costs little more than one pair, so whoever has the model reads for those who wait.
            self._waiting.update(unread)
            with _ONE_AT_A_TIME:
                if any(pair not in self._known for pair in unread):
                    self._read_waiting()
        return [self._known[pair] for pair in pairs]

    def _read_waiting(self) -> None:
        # Neighbours in length need little padding.
        new = sorted(self._waiting.copy(), key=lambda pair: (len(pair[0]), pair))
        for start in range(0, len(new), self.batch_size):
            self._read(new[start : start + self.batch_size])
        self._waiting.difference_update(new)
        release_helper_threads()

    def _read(self, batch: list[tuple[str, str]]) -> None:
        import torch

        inputs = self._tokenizer(
            *map(list, zip(*batch, strict=True)),
            padding=True,
            truncation="only_first",
            max_length=MAX_TOKENS,
            split_special_tokens=True,
            return_tensors="pt",
        )
        with torch.inference_mode():
            logits = self._model(**inputs.to(self._model.device)).logits
        odds = logits.softmax(dim=1)[:, self._label].logit(eps=1e-6).tolist()
        self._known.update(zip(batch, odds, strict=True))


def _keep_near_distances(attention: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """DeBERTa projects the embeddings of all 512 distances in every call. A sentence reads only the middle few."""
    embeddings = kwargs["rel_embeddings"]
    middle = len(embeddings) // 2
    attention.pos_ebd_size = span = min(args[0].shape[1], middle)
    return args, kwargs | {"rel_embeddings": embeddings[middle - span : middle + span]}


def load_reader() -> Reader:
    with _ONE_AT_A_TIME:
        return _reader(os.environ.get(READER_VARIABLE) or DEFAULT_READER)


_reader = cache(Reader)
