"""One row on its way through vLLM, and the check that the workers did to it what was asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import numpy as np
import torch

from inspect_steering.engine.decoding import append
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.passes import Output
from inspect_steering.engine.replies import Reply, TokenLogprob
from inspect_steering.engine.rows import Row
from inspect_steering.engine.vllm.messages import Measured, Order, Sampled, Submission, detached
from inspect_steering.errors import SteeringError


@dataclass(eq=False)
class VllmRun:
    """A row that is read, or that writes `reply`, or both.

    Attributes:
        wanted: As in `Order`, in ascending order. `output` has a row for each, once it `is_done`.
    """

    engine: Engine
    row: Row
    adapter: str | None
    wanted: tuple[int, ...] = ()
    layers: tuple[int, ...] = ()
    logits: bool = False
    reply: Reply | None = None
    key: str = field(default_factory=lambda: uuid4().hex)
    is_done: bool = False
    output: Output = field(default_factory=lambda: Output(torch.empty(0)))
    error: Exception | None = None
    # How many of the row's tokens the model has read. A reply's last token may be in the row and not read.
    _read: int = 0

    def submission(self) -> Submission:
        """The row as it stands now, for vLLM. After a restart it can be submitted again and go on."""
        row, engine = self.row, self.engine
        order = Order(
            len(row.tokens),
            tuple(map(detached, row.edits)),
            row.reasoning,
            self.wanted,
            self.layers,
            self.logits,
            tuple(engine.suppressed),
            () if self.reply and self.reply.tokens else tuple(engine.suppressed_at_first),
        )
        sampling = _sampling(self.reply) if self.reply else {"max_tokens": 1, "temperature": 0}
        return Submission(row.tokens, order, sampling, self.adapter is not None)

    def take(self, sampled: Sampled) -> bool:
        """Accept a sampled token, and return whether the row is finished."""
        self._read = len(self.row.tokens)
        if self.reply is None:
            return True
        decoding = self.reply.request.decoding
        append(self.engine, self.reply, sampled.token, _logprob(sampled, decoding.top_logprobs))
        return self.reply.ended is not None

    def settle(self, parts: Sequence[Measured], shards: int) -> None:
        """Collect the workers' results, and check that each edit was made. `shards` workers hold a block."""
        self.is_done = True
        self.output.states = {layer: states for part in parts for layer, states in part.states.items()}
        self.output.logits = next(
            (part.logits for part in parts if part.logits is not None), self.output.logits
        )
        is_finite = all(part.is_finite for part in parts)
        if self.reply and not is_finite:
            self.reply.ended = "not_finite"
        for number, edit in enumerate(self.row.edits):
            asked = [position for run in self.row.positions(edit, 0, self._read) for position in run]
            found = [part.edits[number] for part in parts if number in part.edits]
            if len(found) != shards * bool(asked) or any(
                positions.tolist() != asked for positions, _ in found
            ):
                self.error = SteeringError(
                    f"The injection at layer {edit.layer} did not fire: vLLM's workers did not edit the "
                    f"{len(asked):,} tokens that it is for."
                )
            elif is_finite and any(not np.allclose(own[:, :2], found[0][1][:, :2], 0.02) for _, own in found):
                self.error = SteeringError(
                    f"vLLM's workers hold different states at layer {edit.layer}, so this model cannot be steered with "
                    "tensor_parallel_size. Use pipeline_parallel_size."
                )
            elif asked:
                self.row.measures()[asked, number] = found[0][1]


def _sampling(reply: Reply) -> dict[str, Any]:
    decoding, draw = reply.request.decoding, reply.draw()
    # We end the reply, so vLLM's own limit only has to lie beyond ours.
    given: dict[str, Any] = {"max_tokens": decoding.most_tokens + 1, "temperature": 0}
    given["repetition_penalty"] = decoding.repetition_penalty
    if draw is not None and decoding.top_p > 0:
        given |= decoding.model_dump(include={"temperature", "top_p", "top_k", "min_p"})
        # Even with no seed of the user's: vLLM's own generator starts alike in every run.
        given["seed"] = int(draw * 2**53)
    return given | ({"logprobs": decoding.top_logprobs} if decoding.logprobs else {})


def _logprob(sampled: Sampled, alternatives: int) -> TokenLogprob | None:
    if not sampled.logprobs:
        return None
    ranked = sorted(sampled.logprobs.items(), key=lambda item: -item[1])[:alternatives]
    return TokenLogprob(sampled.logprobs[sampled.token], [item for item in ranked if item[1] > -np.inf])
