"""Measurements of a prompt that ride along with the first forward pass of its reply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from inspect_steering.engine.passes import Output
from inspect_steering.engine.rows import Row, Site


@dataclass(frozen=True)
class Probes:
    continuations: tuple[tuple[int, ...], ...] = ()
    divergence: bool = False
    layer: int | None = None

    @property
    def sites(self) -> int:
        """How many rows of logits this needs."""
        prefixes = {tokens[:end] for tokens in self.continuations for end in range(1, len(tokens))}
        return 1 + self.divergence + len(prefixes)


@dataclass
class Findings:
    logprobs: list[float] = field(default_factory=list)
    divergence: float | None = None
    features: Tensor | None = None

    @property
    def is_finite(self) -> bool:
        return math.isfinite(sum(self.logprobs, self.divergence or 0.0))


def divergence(logprobs: Tensor, reference: Tensor) -> Tensor:
    """KL(logprobs || reference) of each row, in nats."""
    return (logprobs.exp() * (logprobs - reference)).sum(dim=-1).clamp(min=0)


class ProbeRows:
    """Prompts with the extra rows and sites that their probes need. The prompts' own sites come first."""

    def __init__(self, prompts: Sequence[Row], probes: Sequence[Probes]) -> None:
        self.rows = list(prompts)
        self.sites: list[Site] = [(row, len(row.tokens) - 1) for row in prompts]
        self.layers = {probe.layer for probe in probes if probe.layer is not None}
        self._probes = probes
        self._clean_sites: dict[int, int] = {}
        self._steps: list[list[list[tuple[int, int]]]] = []
        for index, (row, probe) in enumerate(zip(prompts, probes, strict=True)):
            if probe.divergence:
                self.rows.append(Row(list(row.tokens)))
                self._clean_sites[index] = len(self.sites)
                self.sites.append((self.rows[-1], len(row.tokens) - 1))
            known: dict[tuple[int, ...], int] = {(): index}
            self._steps.append([self._follow(row, tokens, known) for tokens in probe.continuations])

    def _follow(
        self, prompt: Row, tokens: tuple[int, ...], known: dict[tuple[int, ...], int]
    ) -> list[tuple[int, int]]:
        """For each token, the site that predicts it. Continuations that start alike share their sites."""
        if tokens[:-1] not in known:
            self.rows.append(Row([*prompt.tokens, *tokens[:-1]], prompt.edits))
            for end in range(1, len(tokens)):
                if tokens[:end] not in known:
                    known[tokens[:end]] = len(self.sites)
                    self.sites.append((self.rows[-1], len(prompt.tokens) - 1 + end))
        return [(known[tokens[:end]], token) for end, token in enumerate(tokens)]

    def findings(self, output: Output) -> list[Findings]:
        found = [Findings() for _ in self._probes]
        steps = [step for continuations in self._steps for path in continuations for step in path]
        if steps or self._clean_sites:
            logprobs = output.logits.float().log_softmax(dim=1)
            picked = iter(logprobs[tuple(torch.tensor(steps, dtype=torch.long).reshape(-1, 2).T)].tolist())
            for findings, continuations in zip(found, self._steps, strict=True):
                findings.logprobs = [sum(next(picked) for _ in path) for path in continuations]
            moved = divergence(logprobs[list(self._clean_sites)], logprobs[list(self._clean_sites.values())])
            for index, nats in zip(self._clean_sites, moved.tolist(), strict=True):
                found[index].divergence = nats
        for index, probe in enumerate(self._probes):
            if probe.layer is not None:
                found[index].features = output.states[probe.layer][index].float().cpu()
        return found
