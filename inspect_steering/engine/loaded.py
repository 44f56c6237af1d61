"""The engines that this process has loaded: one for each base."""

import gc
import threading
from typing import Any

import torch

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.loading import choose_device, choose_dtype
from inspect_steering.engine.vllm.engine import VllmEngine
from inspect_steering.errors import SteeringError
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec

_weights: dict[tuple[object, ...], Any] = {}
_engines: dict[tuple[ModelSpec, str, str | None], Engine] = {}
_loading = threading.Lock()


def get_engine(base: ModelSpec) -> Engine:
    """The process's one engine for this base. Its weights load on first use, unless another has them."""
    kind: Any = VllmEngine if base.engine == "vllm" else EmbeddedEngine
    key = base, base.version(), base.template()
    with _loading:
        if key not in _engines:
            loading = choose_device(base), choose_dtype(base), base.quantize, base.trust_remote_code
            copy = base.name, base.version(), base.engine, *loading, *base.vllm_options.items()
            if copy not in _weights:
                _weights[copy] = kind.load_weights(base)
            _engines[key] = kind(base, _weights[copy])
        return _engines[key]


def release_engines(name: str | None = None) -> None:
    """Forget every loaded base, or the one of that name, so that its memory is freed once nothing else holds it."""
    with _loading:
        for key in [key for key in _engines if name in (None, key[0].name)]:
            _engines.pop(key).close()
        for copy in [copy for copy in _weights if name in (None, copy[0])]:
            del _weights[copy]
    # Torch would keep the freed memory from other processes, such as vLLM's.
    gc.collect()
    torch.cuda.empty_cache()


def release_failed_engines() -> SteeringError | None:
    """Forget the engines that have stopped, so that the next run starts them anew. Returns why one stopped."""
    failed = {engine.base.name: engine.failure for engine in list(_engines.values()) if engine.failure}
    for name in failed:
        release_engines(name)
    return next(iter(failed.values()), None)


def check_for_vllm(base: ModelSpec, adapter: Adapter | None) -> None:
    """Raise if vLLM is missing or cannot run this adapter.

    It does not start vLLM, but registers the adapter so that vLLM will start with room for it.
    """
    engine = get_engine(base)
    assert isinstance(engine, VllmEngine)
    if adapter:
        with engine.lock:
            engine.session.expect(adapter.folder, adapter.version())
