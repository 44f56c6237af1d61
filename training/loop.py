"""The training loop: steps, validation, the best checkpoint, and resuming."""

import io
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from torch import Tensor

from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.errors import SteeringError
from inspect_steering.files.storage import write_bytes
from inspect_steering.formats.card import Validation
from inspect_steering.injection import Injection
from inspect_steering.training.examples import Example, answer_logits, loss_and_gradients
from inspect_steering.training.norm_penalty import NormPenalty
from inspect_steering.training.optimizers import build_optimizer, drift_penalty_factor, learning_rates
from inspect_steering.training.samplers import ExampleSampler
from inspect_steering.training.samplers.sampler import Group
from inspect_steering.training.validation import Validator, selection_score
from inspect_steering.vectors.steering import Steering

CHECKPOINT_SECONDS = 60
ORDINARY_BATCH = 8
# Whether it has learnt to detect is checked at step 4, and then each time the step count grows by half.
FIRST_CHECK, CHECK_GROWTH = 4, 1.5


@dataclass
class Progress:
    """How far a run has come. With the weights and the optimizer's state, it is all that resuming needs."""

    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    history: list[Validation] = field(default_factory=list)
    kept: Validation | None = None
    kept_weights: dict[str, Tensor] = field(default_factory=dict)
    # The last check at which it could not yet detect, and the first at which it could, as step numbers.
    not_learnt_at: int = 0
    learnt_at: int | None = None


def _gains_from_bfloat16(engine: EmbeddedEngine) -> bool:
    """Whether this is fp32 on a CPU with bfloat16 instructions. Without them, bfloat16 is far slower."""
    if (engine.facts["device"], engine.facts["dtype"], engine.base.quantize) != ("cpu", "float32", None):
        return False
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class Trainer:
    """Trains the engine's active adapter. Under `accelerate launch`, processes share each step's groups.

    Args:
        held_layers: The injected layers whose states the adapter can change. Their norms are held.
    """

    def __init__(
        self,
        engine: EmbeddedEngine,
        steering: Steering,
        sampler: ExampleSampler,
        adapter: str,
        world: PartialState,
        held_layers: Sequence[int] = (),
    ) -> None:
        self.progress = Progress()
        self._engine, self._steering, self._sampler = engine, steering, sampler
        self._adapter, self._world = adapter, world
        self._recipe = sampler.recipe
        self._bfloat16 = self._recipe.mixed_precision and _gains_from_bfloat16(engine)
        self.validator = Validator(engine, steering, sampler.data) if sampler.detects else None
        self._penalty = NormPenalty(engine, held_layers, sampler.first_examples()) if held_layers else None
        torch.manual_seed(self._recipe.seed)
        modules = engine.adapters.modules(adapter)
        self._optimizer = build_optimizer(self._recipe, modules, self._ordinary_logits())
        self._rates = learning_rates(self._optimizer, self._recipe, sampler.steps)
        self._parameters: list[Tensor] = [
            p for group in self._optimizer.param_groups for p in group["params"]
        ]

    def run(self, checkpoint: Path, started: float, report: Callable[[Progress], None]) -> Progress:
        """Train to the end, from `checkpoint` if it exists. `started` is when this process began the run."""
        if checkpoint.exists():
            self._restore(checkpoint)
        progress, steps = self.progress, self._sampler.steps
        validator = self.validator
        due = {round(steps * (n + 1) / self._recipe.validations) for n in range(self._recipe.validations)}
        checks = {round(FIRST_CHECK * CHECK_GROWTH**n) for n in range(64)}
        earlier, saved = progress.seconds, time.monotonic()
        while progress.step < steps:
            progress.losses.append(self.step(progress.step))
            progress.step += 1
            if validator and progress.learnt_at is None and (progress.step in checks or progress.step in due):
                self._check_learning(validator)
            if validator and progress.step in due:
                self._validate(validator)
            progress.seconds = earlier + time.monotonic() - started
            if progress.step in due or time.monotonic() - saved > CHECKPOINT_SECONDS:
                self._save(checkpoint)
                saved = time.monotonic()
            report(progress)
        progress.kept_weights = progress.kept_weights or self._engine.adapters.weights(self._adapter)
        return progress

    def step(self, number: int) -> float:
        """Make one update. Returns the loss, divided by the total weight of the cross-entropy targets."""
        groups = self._sampler.groups(number)
        total = sum(each.weight for group in groups for e in group if not e.kl_targets for each in e.targets)
        share = groups[self._world.process_index :: self._world.num_processes]
        torch.manual_seed(random.Random(f"{self._recipe.seed} {number}").getrandbits(32))
        self._optimizer.zero_grad()
        loss = self._parameters[0].new_zeros(())
        if share:
            with self._engine.training(self._adapter, self._recipe.gradient_checkpointing):
                for examples in self._passes(share):
                    loss = loss + loss_and_gradients(
                        self._engine, self._steering, examples, 1 / total, self._bfloat16, self._penalty
                    )
        if self._world.num_processes > 1:
            loss = self._sum_over_processes(loss)
        # The orthogonal update has a fixed size, and clipping would upset its balance with the drift penalty.
        longest = math.inf if self._recipe.optimizer == "orthogonal" else 1.0
        if not torch.nn.utils.clip_grad_norm_(self._parameters, longest).isfinite():
            raise SteeringError(
                f"Training diverged at step {number}. Lower `learning_rate`, or avoid float16."
            )
        recipe, steps = self._recipe, self._sampler.steps
        for settings in self._optimizer.param_groups:
            settings["lr"] = self._rates[number]
            settings["drift_penalty"] = recipe.drift_penalty * drift_penalty_factor(number, steps)
        self._optimizer.step()
        return loss.item()

    def _passes(self, groups: list[Group]) -> list[list[Example]]:
        """Rows share the blocks below a pass's lowest injection, so groups with a low one run apart."""
        usual = min(map(self._lowest_layer, self._sampler.data.template))
        passes: dict[bool, list[Example]] = defaultdict(list)
        for group in groups:
            layers = (self._lowest_layer(each) for example in group for each in example.injections)
            passes[any(layer < usual for layer in layers)] += group
        return list(passes.values())

    def _lowest_layer(self, injection: Injection) -> int:
        return min(self._steering.layers(injection))

    def _sum_over_processes(self, loss: Tensor) -> Tensor:
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
        summed = reduce(torch.cat([gradient.flatten() for gradient in (*gradients, loss.detach())]), "sum")
        for parameter, part in zip(
            self._parameters, summed[:-1].split([g.numel() for g in gradients]), strict=True
        ):
            parameter.grad = part.view_as(parameter)
        return summed[-1]

    def _ordinary_logits(self) -> Iterator[Tensor]:
        examples = self._sampler.ordinary_examples()
        for start in range(0, len(examples), ORDINARY_BATCH):
            yield answer_logits(self._engine, self._steering, examples[start : start + ORDINARY_BATCH])

    def _check_learning(self, validator: Validator) -> None:
        if validator.shows_learning():
            self.progress.learnt_at = self.progress.step
        else:
            self.progress.not_learnt_at = self.progress.step

    def _validate(self, validator: Validator) -> None:
        progress = self.progress
        result = validator.measure(progress.step, fmean(progress.losses))
        progress.losses.clear()
        progress.history.append(result)
        if (
            self._recipe.keep == "last"
            or progress.kept is None
            or selection_score(result) >= selection_score(progress.kept)
        ):
            progress.kept, progress.kept_weights = result, self._engine.adapters.weights(self._adapter)

    def _save(self, path: Path) -> None:
        if not self._world.is_main_process:
            return
        progress = self.progress
        plain = {
            "history": [result.model_dump() for result in progress.history],
            "kept": progress.kept and progress.kept.model_dump(),
        }
        state = {
            "progress": vars(progress) | plain,
            "weights": self._engine.adapters.weights(self._adapter),
            "optimizer": self._optimizer.state_dict(),
        }
        # We write the file ourselves, because `torch.save` reports a full disk with an obscure error.
        torch.save(state, content := io.BytesIO())
        write_bytes(path, content.getvalue())

    def _restore(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:
            raise SteeringError(
                f"The checkpoint {path} is damaged. Delete it to train from the start."
            ) from error
        self._engine.adapters.set_weights(self._adapter, state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        progress = self.progress = Progress(**state["progress"])
        progress.history = [Validation.model_validate(result) for result in progress.history]
        progress.kept = progress.kept and Validation.model_validate(progress.kept)
