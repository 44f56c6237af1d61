"""The readouts that are taken in the first forward pass of a reply: continuations, divergence and features."""

from collections.abc import Sequence
from os.path import commonprefix

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from inspect_steering.engine.passes import Output
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Row, RowToken
from inspect_steering.formats.protocol import Readings, pack_features


def divergence(logprobs: Tensor, reference: Tensor) -> Tensor:
    """KL(logprobs || reference) of each row, in nats."""
    return kl_div(reference, logprobs, reduction="none", log_target=True).sum(dim=-1).clamp(min=0)


class ReadoutRows:
    """The prompts' rows, and the further rows that their readouts need.

    Attributes:
        wanted: The tokens whose logits are needed. Each prompt's last token comes first.
        layers: The blocks whose states are needed.
    """

    def __init__(self, prompts: Sequence[Row], requests: Sequence[Request]) -> None:
        self.rows = list(prompts)
        self.wanted: list[RowToken] = [(row, len(row.tokens) - 1) for row in prompts]
        self._readouts = [request.readouts for request in requests]
        self.layers = {each.features for each in self._readouts if isinstance(each.features, int)}
        self._clean: dict[int, int] = {}
        self._steps: list[list[list[tuple[int, int]]]] = []
        for index, (row, request) in enumerate(zip(prompts, requests, strict=True)):
            if request.readouts.divergence:
                self.rows.append(Row(list(row.tokens)))
                self._clean[index] = len(self.wanted)
                self.wanted.append((self.rows[-1], len(row.tokens) - 1))
            known: dict[tuple[int, ...], int] = {(): index}
            paths = []
            for tokens in request.continuation_tokens:
                unscored = len(commonprefix([request.lead, tokens[:-1]]))
                paths.append(self._follow(row, tokens, known)[unscored:])
            self._steps.append(paths)

    def _follow(
        self, prompt: Row, tokens: tuple[int, ...], known: dict[tuple[int, ...], int]
    ) -> list[tuple[int, int]]:
        """Add the rows that score a continuation. Returns (row of logits, token) for each of its tokens.

        Continuations with a common prefix share rows.
        """
        if tokens[:-1] not in known:
            self.rows.append(Row([*prompt.tokens, *tokens[:-1]], prompt.edits))
            for end in range(1, len(tokens)):
                if tokens[:end] not in known:
                    known[tokens[:end]] = len(self.wanted)
                    self.wanted.append((self.rows[-1], len(prompt.tokens) - 1 + end))
        return [(known[tokens[:end]], token) for end, token in enumerate(tokens)]

    def readings(self, output: Output) -> list[Readings]:
        found = [Readings() for _ in self._readouts]
        steps = [step for continuations in self._steps for path in continuations for step in path]
        if steps or self._clean:
            logprobs = output.logits.float().log_softmax(dim=1)
            picked = iter(logprobs[tuple(torch.tensor(steps, dtype=torch.long).reshape(-1, 2).T)].tolist())
            for readings, readouts, paths in zip(found, self._readouts, self._steps, strict=True):
                sums = [sum(next(picked) for _ in path) for path in paths]
                readings.continuations = dict(zip(readouts.continuations, sums, strict=True)) or None
            moved = divergence(logprobs[list(self._clean)], logprobs[list(self._clean.values())])
            for index, nats in zip(self._clean, moved.tolist(), strict=True):
                found[index].divergence = nats
        for index, readouts in enumerate(self._readouts):
            if isinstance(layer := readouts.features, int):
                found[index].features = pack_features(output.states[layer][index].float().cpu().numpy())
                found[index].features_layer = layer
        return found
