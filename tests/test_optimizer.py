import pytest
import torch

from inspect_steering.engine.loaded import get_engine
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.training import load_recipe
from inspect_steering.training.examples import answer_logits
from inspect_steering.training.kl_examples import base_replies
from inspect_steering.training.lora import lora_config
from inspect_steering.training.optimizers import build_optimizer
from inspect_steering.training.prompts import VALIDATION
from inspect_steering.training.sensitivity import Whitening
from inspect_steering.vectors.steering import steering_for
from tests.models import save_tiny_model


def test_whitening_evens_out_loud_units_and_loud_directions():
    torch.manual_seed(0)
    samples = (torch.randn(4000, 32) + 10 * torch.randn(4000, 1)) * torch.linspace(1, 2, 32)
    whitened = Whitening.of(samples).gradients(samples[None])[0]
    assert torch.linalg.cond(samples) > 50
    assert torch.linalg.svdvals(whitened).tolist() == pytest.approx([1] * 32, abs=0.4)


@pytest.fixture
def drift_after(tmp_path):
    """The real and the predicted divergence on ordinary chat, after steps along random gradients."""
    engine = get_engine(ModelSpec(name=save_tiny_model(tmp_path / "base", initializer_range=0.1)))
    steering, recipe = steering_for(engine), load_recipe("broad").replace(lora={"rank": 4, "alpha": 12})
    chats = base_replies(
        engine, steering, [(Prompt(engine.chat.ask(text)), ()) for text in VALIDATION["chats"]], 8, seed=0
    )
    config = lora_config(recipe.lora, engine.adapters.linear_paths, engine.blocks.path, range(2, 4))

    @torch.no_grad()
    def logprobs():
        return answer_logits(engine, steering, chats).log_softmax(dim=1)

    def run(drift_penalty):
        torch.manual_seed(0)
        base, name = logprobs(), engine.adapters.create(config)
        with engine.adapters.using(name):
            ordinary = (answer_logits(engine, steering, batch) for batch in (chats[:16], chats[16:]))
            optimizer = build_optimizer(recipe, engine.adapters.modules(name), ordinary)
            assert torch.allclose(logprobs(), base, atol=1e-5)
            for _ in range(30):
                for group in optimizer.param_groups:
                    group.update(lr=0.005, drift_penalty=drift_penalty)
                    for weight in group["params"]:
                        weight.grad = torch.randn_like(weight)
                optimizer.step()
            real = (base.exp() * (base - logprobs())).sum(dim=1).mean().item()
        factors = [state["factors"] for state in optimizer.state.values()]
        return real, sum((b.mT @ a).square().sum().item() for a, b in factors) / 2

    return run


def test_the_size_of_a_whitened_update_predicts_its_drift_and_drift_penalty_lowers_it(drift_after):
    real, predicted = drift_after(drift_penalty=0)
    assert predicted / 3 < real < predicted * 3
    assert drift_after(drift_penalty=1e7)[0] < real / 10
