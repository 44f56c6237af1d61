"""Concepts' states and control vectors, kept on disk between runs."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.errors import WriteError
from inspect_steering.files.paths import cache_folder, digest
from inspect_steering.files.storage import FORMAT_VERSION, write_bytes

logger = logging.getLogger(__name__)


class StateCache:
    """A folder of files that are written once and named for their content.

    Runs that share it need no lock, and a file whose content does not match its name is damaged.
    """

    def __init__(self, **key: str) -> None:
        self._key = key | {"format_version": str(FORMAT_VERSION)}
        self._folder = cache_folder() / "states" / digest(sorted(self._key.items()))
        self._states: dict[str, Tensor] = {}
        self._listed: dict[Path, frozenset[str]] = {}

    def __contains__(self, concept: str) -> bool:
        return concept in self._states

    def __getitem__(self, concept: str) -> Tensor:
        return self._states[concept]

    def fetch(self, concepts: Sequence[str]) -> None:
        """Load whichever of these concepts are on disk."""
        missing = set(concepts) - self._states.keys()
        for path in sorted(self._folder.glob("*.safetensors")) if missing else ():
            if path in self._listed and missing.isdisjoint(self._listed[path]):
                continue
            try:
                with safe_open(path, "pt") as file:
                    names = json.loads(file.metadata()["concepts"])
                    self._listed[path] = frozenset(names)
                    if missing.isdisjoint(names):
                        continue
                    states = file.get_tensor("states").clone()
                if path.stem != _name(names, states):
                    raise ValueError("its content has changed")
            except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
                logger.warning("Rebuilding the damaged cache entry %s: %s", path, error)
                with suppress(OSError):
                    path.unlink()
                continue
            self._remember(names, states)
            missing -= self._listed[path]

    def add(self, concepts: list[str], states: Tensor) -> None:
        states = states.contiguous()
        self._remember(concepts, states)
        content = save({"states": states}, self._key | {"concepts": json.dumps(concepts)})
        try:
            write_bytes(self._folder / f"{_name(concepts, states)}.safetensors", content)
        except WriteError:
            _warn_unwritable(cache_folder())

    def _remember(self, concepts: list[str], states: Tensor) -> None:
        for concept, state in zip(concepts, states, strict=True):
            self._states.setdefault(concept, state)


def state_cache(engine: Engine, template: str, **key: str) -> StateCache:
    """The cache of this model's states, at its precision and with its chat template."""
    base = engine.base
    return StateCache(
        model=base.name,
        revision=base.version(),
        precision=f"{engine.dtype} {'vllm' if base.engine == 'vllm' else base.quantize}",
        template=f"{template} {engine.chat.fingerprint}",
        **key,
    )


@cache
def _warn_unwritable(folder: Path) -> None:
    logger.warning(
        "Cannot write to the cache %s, so vectors are not kept. INSPECT_STEERING_CACHE names another.", folder
    )


def _name(concepts: list[str], states: Tensor) -> str:
    return digest(concepts, states.numpy().tobytes())
