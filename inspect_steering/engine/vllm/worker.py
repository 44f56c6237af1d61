"""The part that runs in each of vLLM's workers: it makes the edits, and measures them for the log."""

import logging
import math
import os
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from vllm.distributed import get_pp_group, get_tp_group
from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead, VocabParallelEmbedding
from vllm.model_executor.models.interfaces import supports_multimodal

from inspect_steering.engine.edits import EditPlan, shifted
from inspect_steering.engine.rows import Row
from inspect_steering.engine.vllm.messages import FINGERPRINT_COLUMNS, Measured, Order
from inspect_steering.engine.vllm.residual import StreamLayout, read_stream, write_stream


class SteeringExtension:
    """vLLM mixes this into its worker class, as `worker_extension_cls`."""

    model_runner: Any

    def start_steering(self, block_count: int) -> None:
        self.steering = WorkerHooks(self.model_runner, block_count)

    def call_steering(self, method: str, *arguments: Any) -> Any:
        return getattr(self.steering, method)(*arguments)


@dataclass
class _Task:
    order: Order
    # Its tokens are placeholders: only their number matters here.
    row: Row
    measured: Measured = field(default_factory=Measured)


@dataclass
class _Pick:
    """The wanted tokens of one task that are in this step: which of its own they are, and where they stand."""

    task: _Task
    slots: slice
    places: list[int]

    def store(self, held: Tensor | None, values: Tensor) -> Tensor:
        # A token that never ran stays NaN, and so cannot pass for a reading.
        if held is None:
            held = torch.full((len(self.task.order.wanted), values.shape[1]), math.nan, dtype=values.dtype)
        held[self.slots] = values
        return held


def _places(picks: list[_Pick]) -> list[int]:
    return [place for pick in picks for place in pick.places]


def _ending_on_error(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `function` so that an error ends the worker's process.

    vLLM notices a dead worker at once. An exception is only logged, and the other workers wait for minutes.
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception:
            logging.getLogger("vllm").exception("A steered step failed.")
            os._exit(1)

    return call


class WorkerHooks:
    """Hooks on one worker's part of the model."""

    def __init__(self, runner: Any, block_count: int) -> None:
        self._runner, model = runner, runner.get_model()
        self._text = model.get_language_model() if supports_multimodal(model) else model
        self._is_first_shard = get_tp_group().rank_in_group == 0
        self._tasks: dict[str, _Task] = {}
        self._layout: StreamLayout = "sum"
        self._rewrites_all = False
        self._batch: list[tuple[_Task, int]] = []
        self._edits = EditPlan()
        self._picks: list[_Pick] = []
        lists = (each for each in self._text.modules() if isinstance(each, nn.ModuleList))
        # With no such list there are no hooks, and the server refuses the model.
        for layer, block in enumerate(next((each for each in lists if len(each) == block_count), ())):
            block.register_forward_hook(partial(self._after_block, layer))
        self._model_forward, self._model_logits = model.forward, model.compute_logits
        model.forward = _ending_on_error(self._forward)
        model.compute_logits = _ending_on_error(self._next_token_logits)
        if not get_pp_group().is_first_rank and runner.intermediate_tensors is None:
            # vLLM makes this buffer in a warm-up, which it skips on a CPU.
            runner.intermediate_tensors = model.make_empty_intermediate_tensors(
                runner.max_num_tokens, runner.dtype, runner.device
            )

    def set_layout(self, layout: StreamLayout, rewrites_all: bool) -> None:
        self._layout, self._rewrites_all = layout, rewrites_all

    def update(self, orders: dict[str, Order], reasoning: dict[str, tuple[range, ...]]) -> None:
        for key, order in orders.items():
            self._tasks[key] = _Task(order, Row([0] * order.length, order.edits, order.reasoning))
        for key, runs in reasoning.items():
            self._tasks[key].row.reasoning = runs

    def collect(self, keys: list[str]) -> list[Measured]:
        tasks = [self._tasks.pop(key) for key in keys]
        for task in tasks:
            own = {number: task.row.measured(number) for number in range(len(task.row.edits))}
            task.measured.edits = {number: found for number, found in own.items() if len(found[0])}
        return [task.measured for task in tasks]

    @torch.inference_mode()
    def embedding_corner(self, tokens: list[int], columns: int) -> list[float]:
        if not get_pp_group().is_first_rank:
            return []
        embedding = next(
            each
            for each in self._text.modules()
            if isinstance(each, VocabParallelEmbedding) and not isinstance(each, ParallelLMHead)
        )
        # A subclass may scale the weights that it looks up.
        rows = VocabParallelEmbedding.forward(embedding, torch.tensor(tokens, device=self._runner.device))
        return rows[:, :columns].flatten().tolist()

    def lora_fingerprints(self) -> set[tuple[float, ...]]:
        """The first values of each LoRA matrix A that is in place. The first shard has them, however A is cut."""
        matrices = (each for module in self._text.modules() for each in getattr(module, "lora_a_stacked", ()))
        return {tuple(each[0, 0, 0, :FINGERPRINT_COLUMNS].tolist()) for each in matrices}

    def _forward(self, *args: Any, **kwargs: Any) -> Any:
        self._plan_step()
        output = self._model_forward(*args, **kwargs)
        # Other workers may hold an edit's block. Our own process checks that one of them made it.
        self._edits.record(last=-1)
        picks = [pick for pick in self._picks if pick.task.order.logits]
        if picks and get_pp_group().is_last_rank:
            # Every shard must take part.
            logits = self._model_logits(output[_places(picks)])
            for pick, own in self._shares(picks, logits):
                pick.task.measured.logits = pick.store(pick.task.measured.logits, own)
        return output

    def _plan_step(self) -> None:
        batch, starts = self._runner.input_batch, self._runner.query_start_loc.np
        spans, offsets, self._batch, self._picks = [], {}, [], []
        for index, key in enumerate(batch.req_ids):
            # Clean rows have an order too, so a request that lost its order fails here.
            task, begin = self._tasks[key], int(batch.num_computed_tokens_cpu[index])
            end, row = begin + int(starts[index + 1] - starts[index]), task.row
            row.tokens += [0] * (end - len(row.tokens))
            offsets[row] = int(starts[index]) - begin
            spans.append((row, begin, end))
            self._batch.append((task, end))
            slots = slice(bisect_left(task.order.wanted, begin), bisect_left(task.order.wanted, end))
            if places := [offsets[row] + position for position in task.order.wanted[slots]]:
                self._picks.append(_Pick(task, slots, places))
        self._edits = EditPlan(spans, lambda row, positions: shifted(positions, offsets[row]))

    def _after_block(self, layer: int, block: nn.Module, inputs: Any, output: Any) -> Any:
        picks = [pick for pick in self._picks if layer in pick.task.order.layers]
        is_edited = self._rewrites_all or self._edits.touches(layer)
        if not (picks or is_edited):
            return output
        before = read_stream(output, self._layout)
        after = self._edits.apply(layer, before[None])[0]
        for pick, own in self._shares(picks, after[_places(picks)]):
            states = pick.task.measured.states
            states[layer] = pick.store(states.get(layer), own)
        if not is_edited:
            return output
        return write_stream(output, after, (after != before).any(dim=1) | self._rewrites_all)

    def _shares(self, picks: list[_Pick], values: Tensor) -> list[tuple[_Pick, Tensor]]:
        if not (picks and self._is_first_shard):
            return []
        return list(zip(picks, values.cpu().split([len(pick.places) for pick in picks]), strict=True))

    def _next_token_logits(self, *args: Any, **kwargs: Any) -> Tensor | None:
        """Compute the logits, suppress tokens, and flag NaNs, from which vLLM would sample silently."""
        logits = self._model_logits(*args, **kwargs)
        if logits is None:
            return None
        are_finite = logits.amax(dim=1).isfinite().tolist()
        for index, ((task, end), is_finite) in enumerate(zip(self._batch, are_finite, strict=True)):
            order = task.order
            task.measured.is_finite &= is_finite
            if suppressed := order.suppressed + order.suppressed_at_first * (end == order.length):
                logits[index, list(suppressed)] = -math.inf
        return logits
