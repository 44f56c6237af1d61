"""Choosing the next token of each row, each by its own settings."""

import random
from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from inspect_steering.files.settings import Settings

# Each row takes several copies of its logits.
SAMPLED_AT_ONCE = 256
# The settings that a checkpoint may give.
SAMPLING = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")


class Decoding(Settings):
    """How one row is continued. With no temperature it is greedy.

    Attributes:
        reasoning_tokens: If set, reasoning has this limit of its own, and `max_tokens` is the answer's.
        draw: Mixed into the seed, so that rows with the same seed and prompt can differ.
        stop_loops: End the reply as soon as it loops.
    """

    max_tokens: Annotated[int, Field(gt=0)] = 32
    reasoning_tokens: Annotated[int, Field(ge=0)] = 0
    temperature: Annotated[float, Field(ge=0)] = 0.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=0)] = 0
    min_p: Annotated[float, Field(ge=0, le=1)] = 0.0
    repetition_penalty: Annotated[float, Field(gt=0)] = 1.0
    seed: int | None = None
    draw: str = ""
    stop_seqs: tuple[str, ...] = ()
    stop_loops: bool = False
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0)] = 0

    @property
    def most_tokens(self) -> int:
        return self.max_tokens + self.reasoning_tokens

    def stream(self, prompt: Sequence[int]) -> random.Random | None:
        """A row's own random generator, so that its batch cannot change its reply. None if greedy.

        The prompt is part of the seed: one seed for a whole task would tie all its trials together.
        """
        if not self.temperature:
            return None
        return random.Random(None if self.seed is None else f"{self.seed} {list(prompt)}{self.draw}")


def penalised(logits: Tensor, settings: Sequence[Decoding], seen: Sequence[list[int]]) -> Tensor:
    """Apply each row's repetition penalty to the tokens that it has `seen`, including its prompt's."""
    if not (rows := [row for row, each in enumerate(settings) if each.repetition_penalty != 1]):
        return logits
    places = [(row, token) for row in rows for token in set(seen[row])]
    at = tuple(torch.tensor(places, device=logits.device).T)
    logits = logits.to(torch.float32, copy=True)
    penalties = logits.new_tensor([each.repetition_penalty for each in settings])[at[0]]
    logits[at] = torch.where(logits[at] < 0, logits[at] * penalties, logits[at] / penalties)
    return logits


def choose(logits: Tensor, settings: Sequence[Decoding], numbers: Sequence[float | None]) -> Tensor:
    """One token for each row of `logits`, by its random number or else greedily; -1 where they are not finite."""
    best, tokens = logits.max(dim=1)
    draws = {index: number for index, number in enumerate(numbers) if number is not None}
    # Ranking is most of the work. A seeded row is ranked even with no cut, so that its seed keeps its reply.
    is_ranked = {
        row: bool(settings[row].top_k or settings[row].top_p < 1 or settings[row].min_p)
        or settings[row].seed is not None
        for row in draws
    }
    for ranked in (False, True):
        chosen = [row for row in draws if is_ranked[row] == ranked]
        sample = _sample_ranked if ranked else _sample
        for start in range(0, len(chosen), SAMPLED_AT_ONCE):
            rows = chosen[start : start + SAMPLED_AT_ONCE]
            tokens[rows] = sample(
                logits[rows].float(), [settings[row] for row in rows], [draws[row] for row in rows]
            )
    return torch.where(best.isfinite(), tokens, -1)


def _sample(logits: Tensor, settings: Sequence[Decoding], draws: list[float]) -> Tensor:
    table = [[each.temperature, draw] for each, draw in zip(settings, draws, strict=True)]
    temperature, draw = logits.new_tensor(table).split(1, dim=1)
    chances = ((logits - logits.amax(dim=1, keepdim=True)) / temperature).exp_()
    cumulative = chances.cumsum(dim=1)
    tokens = torch.searchsorted(cumulative, draw * cumulative[:, -1:], right=True).clamp(
        max=logits.shape[1] - 1
    )
    # Rounding can land on a token that has no chance.
    return torch.where(chances.gather(1, tokens)[:, 0] > 0, tokens[:, 0], logits.argmax(dim=1))


def _sample_ranked(logits: Tensor, settings: Sequence[Decoding], draws: list[float]) -> Tensor:
    vocabulary = logits.shape[1]
    table = [
        [s.temperature, s.top_p, s.min_p, s.top_k or vocabulary, u]
        for s, u in zip(settings, draws, strict=True)
    ]
    temperature, top_p, min_p, top_k, draw = logits.new_tensor(table).split(1, dim=1)
    ranked, tokens = logits.topk(min(vocabulary, int(top_k.max())), dim=1)
    ranks = torch.arange(ranked.shape[1], device=logits.device)
    chances = ((ranked - ranked[:, :1]) / temperature).masked_fill(ranks >= top_k, -torch.inf).softmax(dim=1)
    kept = (chances.cumsum(dim=1) - chances < top_p) & (chances >= min_p * chances[:, :1]) | (ranks == 0)
    cumulative = (chances * kept).cumsum(dim=1)
    rank = (cumulative < draw * cumulative[:, -1:]).sum(dim=1, keepdim=True)
    return tokens.gather(1, rank)[:, 0]
