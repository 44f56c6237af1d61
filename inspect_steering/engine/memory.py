"""Sizing batches to the memory that is free, and splitting them when it runs out all the same."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from os.path import commonprefix
from typing import Any, TypeVar

import psutil
import torch
from accelerate.utils.memory import should_reduce_batch_size
from transformers import PreTrainedModel

from inspect_steering.errors import SteeringError

# Larger batches are no faster on a CPU.
CPU_BYTES = 2**30
# One token's logits, and the copies made of them, take about the memory of this many cached tokens.
LOGITS_COST = 6

Item = TypeVar("Item")
Result = TypeVar("Result")


class RowLimit:
    """How many rows may run at once. It is halved when memory runs out, and then slowly grows back."""

    def __init__(self, most: int) -> None:
        self.rows = self._most = most
        self._ended, self._patience, self._has_grown = 0, 1, False

    def halve(self, running: int) -> None:
        # Each growth that fails loses the running rows' work, so the next one waits longer.
        self._patience *= 4 if self._has_grown else 1
        self.rows, self._ended, self._has_grown = running // 2, 0, False

    def count_ended(self, replies: int) -> None:
        self._ended += replies
        if self.rows < self._most and self._ended >= self._patience * self.rows:
            self.rows, self._ended, self._has_grown = min(self._most, math.ceil(1.25 * self.rows)), 0, True


def token_budget(model: PreTrainedModel) -> int:
    """How many distinct tokens one batch may hold."""
    config: Any = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", None) or 1
    cached_width = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
    # Keys and values in every block, and one block's activations.
    per_token = (2 * config.num_hidden_layers * cached_width + 16 * config.hidden_size) * model.dtype.itemsize
    return int(spare_bytes(model, CPU_BYTES) // per_token)


def spare_bytes(model: PreTrainedModel, on_cpu: float, held: int = 0) -> float:
    """The memory that a batch may use, including the `held` bytes that it has already."""
    gpus = {parameter.device for parameter in model.parameters() if parameter.is_cuda}
    if gpus:
        return 0.7 * (sum(map(_free_bytes, gpus)) + held)
    return min(on_cpu, (psutil.virtual_memory().available + held) / 2)


def _free_bytes(gpu: torch.device) -> float:
    return unreserved_bytes(gpu) + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)


def unreserved_bytes(gpu: torch.device) -> float:
    """What torch could still take from the GPU, beside the freed memory that it keeps."""
    free, total = torch.cuda.mem_get_info(gpu)
    return min(
        free, total * torch.cuda.get_per_process_memory_fraction(gpu.index) - torch.cuda.memory_reserved(gpu)
    )


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(should_reduce_batch_size(error))


def does_not_fit() -> SteeringError:
    return SteeringError("One trial alone does not fit in memory. Try -M quantize=4bit or device=auto.")


def fitting_batches(
    items: Sequence[Item],
    extent: Callable[[Item], tuple[list[int], int]],
    run: Callable[[list[Item]], Sequence[Result]],
    max_rows: int,
    max_tokens: int,
) -> list[Result]:
    """Run the items in batches, grouped by prompt and halved if memory runs out. Results keep their order."""
    results: dict[int, Result] = {}
    pending = list(plan_batches([extent(item) for item in items], max_rows, max_tokens))[::-1]
    while pending:
        batch = pending.pop()
        try:
            results.update(zip(batch, run([items[index] for index in batch]), strict=True))
            continue
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        if len(batch) == 1:
            raise does_not_fit()
        # The failed batch's tensors are free only now that its exception is gone.
        gc.collect()
        pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return [results[index] for index in range(len(items))]


def plan_batches(extents: list[tuple[list[int], int]], max_rows: int, max_tokens: int) -> Iterator[list[int]]:
    """Group items into batches within the limits, and yield each batch's indices.

    An item's extent is its prompt, which may be shared with others, and its number of further tokens. An
    empty prompt means a padded row.
    """
    batch: list[int] = []
    used = 0
    previous: Any = []
    for index in sorted(range(len(extents)), key=extents.__getitem__):
        prompt, own = extents[index]
        cost = own + len(prompt) - len(prompt if prompt == previous else commonprefix([previous, prompt]))
        if not prompt:
            # Sorted, it is the longest so far.
            used = len(batch) * own
        if batch and (len(batch) == max_rows or used + cost > max_tokens):
            yield batch
            batch, used, cost = [], 0, own + len(prompt)
        batch.append(index)
        used += cost
        previous = prompt
    if batch:
        yield batch
