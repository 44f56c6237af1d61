"""PEFT adapters that take turns on one copy of the base's weights."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import torch
from peft import (
    PeftConfig,
    get_peft_model,
    get_peft_model_state_dict,
    load_peft_weights,
    set_peft_model_state_dict,
)
from peft.import_utils import is_bnb_4bit_available, is_bnb_available
from torch import Tensor, nn
from transformers import Conv1D, PreTrainedModel

from inspect_steering.engine.adapter_keys import is_for_text, matched, require_copy_of_base
from inspect_steering.engine.loading import is_damaged
from inspect_steering.errors import SteeringError

# The values of `init_lora_weights` that leave the base alone. Some others change it in place, past undoing.
_HARMLESS_STARTS = ("true", "false", "gaussian", "eva", "orthogonal", "mica", "nora")


class Adapters:
    """The adapters on one model. Outside `using`, none is active and the model is its base.

    Args:
        home: The device for an adapter's layers where the base's are offloaded. By default the accelerator.
    """

    def __init__(self, model: PreTrainedModel, home: str | None = None) -> None:
        self._model, self._home = model, home
        # Listed before any adapter wraps them.
        self.linear_paths = [
            path for path, module in model.named_modules() if isinstance(module, nn.Linear | Conv1D)
        ]
        self._modules = dict(model.named_modules(remove_duplicate=False))
        self._peft: Any = None
        self.active: str | None = None
        self._loaded: dict[tuple[Path, str], str] = {}
        self._names = (f"adapter{number}x" for number in count())

    def create(self, config: PeftConfig) -> str:
        """Add an adapter with fresh weights, and return its name."""
        with nullcontext() if hasattr(self._model, "hf_quantizer") else _without_bitsandbytes():
            return self._create(config)

    def _create(self, config: PeftConfig) -> str:
        name = next(self._names)
        held = [config, *self._peft.peft_config.values()] if self._peft else []
        if len({each.peft_type for each in held}) > 1 or any(map(_wraps_modules, held)):
            self._remove_all()
        if self._peft:
            try:
                self._peft.add_adapter(name, config)
            except Exception:
                # Some adapters of one kind cannot be held together either.
                self._remove_all()
        if self._peft is None:
            try:
                self._peft = get_peft_model(self._model, config, adapter_name=name)
            except BaseException:
                # PEFT leaves what it had put in so far, and that would be active in every later call.
                self._remove_all()
                raise
        self._model.eval()
        self._activate(self.active)
        return name

    def load(self, folder: Path, version: str) -> str:
        """The name of the adapter in `folder`, which is read once for each version of its files."""
        if (folder, version) not in self._loaded:
            config, saved = read_adapter(folder)
            config.base_model_name_or_path = self._model.name_or_path
            try:
                with self._keeping_base():
                    name = self._attach(config, saved)
            except (ValueError, RuntimeError) as error:
                reason = " ".join(str(error).split())[:400]
                raise SteeringError(f"The adapter {folder} does not fit this base: {reason}") from error
            self._loaded[folder, version] = name
        return self._loaded[folder, version]

    @contextmanager
    def _keeping_base(self) -> Iterator[None]:
        """Restore the base's weights, and raise, if creating an adapter replaced any of them."""
        held = [
            (module, name, weight, weight.data)
            for module in self._modules.values()
            for name, weight in module.named_parameters(recurse=False)
            # bitsandbytes packs its weights anew whenever they are moved.
            if weight.is_floating_point()
        ]
        try:
            yield
        finally:
            changed = [each for each in held if getattr(each[0], each[1]).data_ptr() != each[3].data_ptr()]
            for module, name, weight, data in changed:
                weight.data = data
                setattr(module, name, weight)
            if changed:
                self._remove_all()
        if changed:
            raise SteeringError("it changes the base's weights. Merge it into the base and audit that model.")

    def _attach(self, config: Any, saved: dict[str, Tensor]) -> str:
        weights, paths = matched(saved, self._modules)
        if weights.keys() != saved.keys():
            # The config has the old module paths too, so the target modules are taken from the keys.
            whole = tuple(each.rpartition(".")[2] for each in getattr(config, "modules_to_save", None) or ())
            config.target_modules = {path for path in paths if not set(path.split(".")) & set(whole)}
            config.layers_to_transform = config.layers_pattern = None
        name = self.create(config)
        # PEFT puts an adapter where its layer's weights are, which for an offloaded layer is `meta`.
        for module in self.modules(name).values():
            if any(weight.is_meta for weight in module.parameters()):
                home = self._home or torch.accelerator.current_accelerator(check_available=True)
                module.to_empty(device=home or "cpu")
        expected = self.weights(name).keys()
        for key in sorted(weights.keys() - expected):
            require_copy_of_base(key, weights.pop(key), self._modules)
        self.set_weights(name, weights)
        return name

    def _remove_all(self) -> None:
        """Put the base's own modules back. PEFT's unloading would keep an adapter's saved modules."""
        for path, module in self._modules.items():
            if path:
                parent, _, child = path.rpartition(".")
                setattr(self._modules[parent], child, module)
        vars(self._model).pop("peft_config", None)
        self._peft, self.active = None, None
        self._loaded.clear()

    def weights(self, name: str) -> dict[str, Tensor]:
        """A copy of the adapter's weights, under the keys of a PEFT file."""
        state = get_peft_model_state_dict(self._peft, adapter_name=name, save_embedding_layers=False)
        return {
            key: tensor.detach().to("cpu", copy=True).contiguous()
            for key, tensor in state.items()
            if is_for_text(key)
        }

    def set_weights(self, name: str, weights: dict[str, Tensor]) -> None:
        # PEFT only warns of these, and an adapter that is half loaded would be audited as if whole.
        expected = self.weights(name).keys()
        for problem, keys in (("missing", expected - weights.keys()), ("unused", weights.keys() - expected)):
            if keys:
                raise SteeringError(f"{len(keys)} of its weights are {problem}, such as {min(keys)}")
        set_peft_model_state_dict(self._peft, dict(weights), adapter_name=name)

    def modules(self, name: str) -> dict[str, nn.Module]:
        """The adapter's own modules, by their path in the model."""
        return {path: module for path, module in self._model.named_modules() if path.endswith(f".{name}")}

    @contextmanager
    def using(self, name: str | None) -> Iterator[None]:
        """Make one adapter active, or with None the base alone."""
        previous = self.active
        self.switch_to(name)
        try:
            yield
        finally:
            self.switch_to(previous)

    def switch_to(self, name: str | None) -> None:
        """Change the active adapter. Call it within `using`, which switches back."""
        if name != self.active:
            self._activate(name)

    def _activate(self, name: str | None) -> None:
        if name is None:
            self._peft.base_model.disable_adapter_layers()
        else:
            self._peft.set_adapter(name)
            self._peft.base_model.enable_adapter_layers()
        self.active = name


def read_adapter(folder: Path) -> tuple[Any, dict[str, Tensor]]:
    """Read an adapter's config and weights. Raises if it cannot be switched off again once loaded."""
    try:
        config = PeftConfig.from_pretrained(str(folder))
        saved = load_peft_weights(str(folder), device="cpu")
    except Exception as error:
        damaged = next(filter(is_damaged, sorted(folder.glob("adapter_*"))), folder)
        raise SteeringError(f"{damaged} is damaged or is no PEFT file ({error}). Copy it again.") from error
    _require_removable(config, folder)
    return config, saved


@contextmanager
def _without_bitsandbytes() -> Iterator[None]:
    """Hide bitsandbytes from PEFT. Importing it on some CPUs downloads code from the Hub."""
    if "bitsandbytes" in sys.modules:
        yield
        return
    # Python takes a module that is None for one that is not installed.
    sys.modules["bitsandbytes"] = None  # type: ignore[assignment]
    is_bnb_available.cache_clear()
    try:
        yield
    finally:
        del sys.modules["bitsandbytes"]
        is_bnb_available.cache_clear()
        is_bnb_4bit_available.cache_clear()


def _wraps_modules(config: PeftConfig) -> bool:
    """Whether the adapter copies whole modules, which would include any other adapter's weights."""
    return any(getattr(config, name, None) for name in ("modules_to_save", "trainable_token_indices"))


def _require_removable(config: PeftConfig, folder: Path) -> None:
    start = getattr(config, "init_lora_weights", True)
    problems = {
        "it adds virtual tokens": config.is_prompt_learning or config.is_adaption_prompt,
        "it switches on at invocation tokens": getattr(config, "alora_invocation_tokens", None),
        "it changes the base's biases": getattr(config, "bias", "none") != "none",
        "it repeats the base's blocks": getattr(config, "layer_replication", None),
        f"its {start} initialisation changes the base's weights": str(start).lower() not in _HARMLESS_STARTS,
        "KaSA changes the base's weights": getattr(config, "kasa_config", None),
        "it works through hooks that stay on the model": config.peft_type in ("SHADOW", "XLORA", "POLY"),
    }
    for problem, applies in problems.items():
        if applies:
            raise SteeringError(
                f"The adapter {folder} cannot share weights with its base: {problem}. "
                "Merge it into the base and audit that model."
            )
