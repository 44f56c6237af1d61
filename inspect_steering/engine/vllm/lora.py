"""Which adapters vLLM can run, and whether it has loaded every weight of one."""

import re
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from inspect_steering.engine.adapters import Adapters, read_adapter
from inspect_steering.engine.loading import choose_device, choose_dtype
from inspect_steering.engine.vllm.messages import FINGERPRINT_COLUMNS
from inspect_steering.errors import SteeringError
from inspect_steering.models.architectures import auto_class
from inspect_steering.models.base import ModelSpec

# Model types on which adapters are tested to give the embedded engine's replies. On others vLLM may differ: it
# reorders Llama 4's queries and keys, and ignores an adapter on DeepSeek's `kv_b_proj`.
ADAPTER_FAMILIES = ("llama", "mistral", "qwen2", "qwen3", "gemma3_text")
# The sizes that vLLM can set aside for an adapter.
RANKS = (8, 16, 32, 64, 128, 256, 320, 512)

_IN_BLOCK = re.compile(r".*\.\d+\.(?:.*\.)?(\w+)\.lora_[AB]\.weight")
# PEFT's variants that compute something else from the same two matrices.
_VARIANTS = ("use_dora", "use_qalora", "use_bdlora", "lora_bias", "modules_to_save", "target_parameters")


@dataclass(frozen=True, eq=False)
class VllmLora:
    """A plain LoRA on a model's blocks.

    Attributes:
        modules: The last parts of its modules' names.
        fingerprints: By key, the first values of each matrix A.
    """

    folder: Path
    rank: int
    modules: frozenset[str]
    fingerprints: dict[str, Tensor]

    def require_in_place(self, found: Collection[tuple[float, ...]], dtype: torch.dtype) -> None:
        """Raise unless vLLM loaded every matrix. It silently skips a weight whose name it does not know."""
        lost = [key for key, own in self.fingerprints.items() if tuple(own.to(dtype).tolist()) not in found]
        if lost:
            raise _refusal(
                self.folder, f"vLLM has no place for {len(lost)} of its weights, such as {min(lost)}"
            )


def require_runs_adapters(base: ModelSpec) -> None:
    if (family := base.config().model_type) not in ADAPTER_FAMILIES:
        raise SteeringError(
            f"engine=vllm runs no adapter on {family} models, only on {', '.join(ADAPTER_FAMILIES)}. Audit the base "
            "alone or with the adapter merged into it, or use the embedded engine."
        )
    if choose_dtype(base) == "float32" and choose_device(base) != "cpu":
        raise SteeringError(
            "On a GPU, vLLM runs adapters in 16 bits only. Give -M dtype=bfloat16, or use the embedded engine."
        )


def read_lora(base: ModelSpec, folder: Path) -> VllmLora:
    """Read an adapter. Raises unless it is complete, fits the base, and runs on vLLM as it does in PEFT."""
    require_runs_adapters(base)
    config, weights = read_adapter(folder)
    if config.peft_type != "LORA":
        raise _refusal(folder, f"it is of the kind {config.peft_type.value}, and not a LoRA")
    for variant in (name for name in _VARIANTS if getattr(config, name, None)):
        raise _refusal(folder, f"it has `{variant}`")
    modules = set()
    for key in weights:
        if not (match := _IN_BLOCK.fullmatch(key)):
            raise _refusal(folder, f"{key} is not a LoRA matrix of one of the blocks")
        modules.add(match[1])
    matrices = {key: tensor for key, tensor in weights.items() if key.endswith("lora_A.weight")}
    # vLLM accepts matrices that are missing or too small, so we check the fit on a base with no weights.
    with torch.device("meta"):
        empty = auto_class(base.config()).from_config(deepcopy(base.config()))
    Adapters(empty, home="cpu").load(folder, "")
    rank = max(config.r, *map(len, matrices.values()))
    if rank > RANKS[-1]:
        raise _refusal(folder, f"its rank is {rank}, and vLLM's limit is {RANKS[-1]}")
    fingerprints = {key: tensor[0, :FINGERPRINT_COLUMNS].clone() for key, tensor in matrices.items()}
    return VllmLora(folder, rank, frozenset(modules), fingerprints)


def lora_arguments(loras: Collection[VllmLora]) -> dict[str, Any]:
    """What vLLM must be started with to run any of these."""
    if not loras:
        return {}
    return {
        "enable_lora": True,
        "max_lora_rank": next(rank for rank in RANKS if rank >= max(lora.rank for lora in loras)),
        "lora_target_modules": sorted(frozenset().union(*(lora.modules for lora in loras))),
        # On a CPU, vLLM gives the base's rows the adapter in its last slot. So there is one more, which stays empty.
        "max_loras": 2,
    }


def _refusal(folder: Path, problem: str) -> SteeringError:
    return SteeringError(
        f"engine=vllm cannot run the adapter {folder}: {problem}. Merge it into the base, or use the embedded engine."
    )
