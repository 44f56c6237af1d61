"""Finding a model's decoder blocks, and intercepting their outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel

from inspect_steering.errors import SteeringError, several_streams

# Gets a block's number and a function that runs the block. Returns the states to pass on.
Visitor = Callable[[int, Callable[[], Tensor]], Tensor]


def find_blocks(model: PreTrainedModel) -> nn.ModuleList:
    """The text decoder's blocks: the list of the configured length that lies nearest the token embedding."""
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    modules = dict(model.named_modules())
    embedding = next(name for name, module in modules.items() if module is model.get_input_embeddings())
    owner = embedding
    while owner:
        owner = owner.rpartition(".")[0]
        for module in modules[owner].modules():
            if isinstance(module, nn.ModuleList) and len(module) == count:
                return module
    raise SteeringError(
        f"{type(model).__name__} cannot be steered: it has no list of {count} decoder blocks."
    )


class Blocks:
    """A model's blocks, which a visitor can edit, read or skip for the length of one forward call.

    Stand-ins take the blocks' places; no hook is registered. So a user's hooks are never touched, and
    gradient checkpointing, which recomputes a block later, recomputes the block alone.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        self.modules = find_blocks(model)
        self.path = next(path for path, module in model.named_modules() if module is self.modules)
        self.checkpointing = False
        self._taps = [_Tap(index, block) for index, block in enumerate(self.modules)]

    def __len__(self) -> int:
        return len(self._taps)

    @contextmanager
    def visited_by(self, visitor: Visitor) -> Iterator[None]:
        try:
            for tap in self._taps:
                # An adapter that saves a whole block has put its own wrapper in the block's place.
                tap.block = self.modules[tap.index]
                tap.visitor, tap.checkpointing = visitor, self.checkpointing
                self.modules[tap.index] = tap
            yield
        finally:
            for tap in self._taps:
                self.modules[tap.index] = tap.block
                tap.visitor = None


class _Tap(nn.Module):
    def __init__(self, index: int, block: nn.Module) -> None:
        super().__init__()
        self.index = index
        self.block = block
        self.visitor: Visitor | None = None
        self.checkpointing = False
        # How many more values the block returns beside its states; None if it returns them bare.
        self.extras: int | None = None

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("block"), name)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        rest: list[Any] = [None] * (self.extras or 0)

        def run() -> Tensor:
            call = partial(self.block, **kwargs)
            output = checkpoint(call, *args, use_reentrant=False) if self.checkpointing else call(*args)
            if not isinstance(output, Tensor):
                output, *rest[:] = output
                self.extras = len(rest)
            if output.ndim != 3:
                raise several_streams(type(self.block).__name__)
            return output

        assert self.visitor is not None
        states = self.visitor(self.index, run)
        return states if self.extras is None else (states, *rest)
