"""How large an edit is, and what its receipt says of that."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from inspect_steering import Injection, ModelSpec, SteeringError, load_injections
from inspect_steering.engine.loaded import get_engine
from inspect_steering.formats.replies import receipt_of
from inspect_steering.vectors.states import reference_requests
from tests.conftest import ask
from tests.families import BLOCKS
from tests.models import plain_model, save_tiny_model


def block_outputs(model, tokens):
    """As [block, token, hidden]."""
    found = []
    hooks = [
        block.register_forward_hook(lambda *seen: found.append(seen[2][0])) for block in model.model.layers
    ]
    with torch.no_grad():
        model(torch.tensor([tokens]))
    for hook in hooks:
        hook.remove()
    return torch.stack(found)


def applied(model, text="Hello there", **fields):
    return receipt_of(ask(model, Injection(**fields), text)).applied[0]


def test_mean_norm_is_one_factor_that_gives_the_middle_layer_its_mean_norm(tiny, engine):
    rows = torch.randn(BLOCKS, engine.width) * torch.arange(1, BLOCKS + 1)[:, None]
    save_file({"mine": rows}, "mine.safetensors")
    states = [block_outputs(plain_model(tiny), engine.chat.ask(text))[:, 1:] for text in reference_requests()]
    mean_norm = torch.cat(states, dim=1).norm(dim=2).mean(dim=1)[BLOCKS // 2]
    done = applied(
        tiny, vectors="mine.safetensors", layer="all", position="all", scale="mean_norm", strength=-0.1
    )
    expected = 0.1 * mean_norm * rows.norm(dim=1) / rows[BLOCKS // 2].norm()
    assert [at.norm_added for at in done.layers] == pytest.approx(expected.tolist(), rel=1e-3)
    assert (done.dose.layer, done.dose.mean_norm) == (BLOCKS // 2, pytest.approx(-0.1, rel=1e-3))


@pytest.mark.parametrize("scale", ["relative", "absolute", "raw", "mean_norm"])
def test_each_unit_of_a_dose_repeats_the_edit(tiny, scale):
    first = applied(tiny, concept="fire", strength=0.7)
    again = applied(tiny, concept="fire", scale=scale, strength=getattr(first.dose, scale))
    assert again.layers[0].norm_added == pytest.approx(first.layers[0].norm_added, rel=1e-4)


def test_an_outsized_first_token_is_edited_as_the_others_are(tmp_path):
    folder = save_tiny_model(tmp_path / "model", template="<|other_end|>{{ messages[-1].content }}:")
    weights = load_file(f"{folder}/model.safetensors")
    weights["model.embed_tokens.weight"][2] *= 1e5
    save_file(weights, f"{folder}/model.safetensors", {"format": "pt"})
    done = applied(folder, concept="fire", position="all")
    (layer,) = done.layers
    assert (layer.token_indices[0], done.dose.relative) == (0, pytest.approx(1, rel=1e-3))
    assert layer.largest_norm_added < 3 * done.dose.absolute


def test_steering_that_can_reach_no_output_is_refused(tiny):
    with pytest.raises(SteeringError, match="cannot change the reply"):
        applied(tiny, concept="fire", position="user", layer=BLOCKS - 1)
    assert applied(tiny, concept="fire", position="user", layer=[BLOCKS - 2, BLOCKS - 1]).layers


def test_a_long_receipt_stays_small_and_a_short_one_lists_its_tokens(tmp_path):
    folder = save_tiny_model(tmp_path / "model", max_position_embeddings=4096)
    injection = Injection(noise=1, layer="all", position="all")
    long = ask(folder, injection, "fire, " * 1000)
    assert len(json.dumps(long.metadata["injection"])) < 2000
    everything = list(range(long.usage.total_tokens - 1))
    assert [at.token_indices for at in receipt_of(long).applied[0].layers] == [everything] * BLOCKS
    short = ask(folder, injection)
    listed = short.metadata["injection"]["applied"][0]["layers"][0]["token_indices"]
    assert listed == list(range(short.usage.total_tokens - 1))


def test_a_cap_that_is_never_reached_changes_nothing_and_says_so(tiny):
    output = ask(tiny, Injection(concept="fire", op="cap", level=1e9, position="all"))
    assert output.completion == ask(tiny).completion
    assert not receipt_of(output).injected and "changed no token" in output.metadata["notes"][0]


def test_noise_beside_a_level_makes_as_large_a_change_in_another_direction(tiny):
    own = {"concept": "fire", "op": "set", "level": 40}
    (theirs,), (ours,) = applied(tiny, **own).layers, applied(tiny, **own, noise=1).layers
    assert (
        ours.norm_added == pytest.approx(theirs.norm_added, rel=1e-4)
        and ours.vector_hash != theirs.vector_hash
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("op: cap", "needs a `level`"),
        ("level: 3", "`level` is for cap"),
        ("op: cap\nlevel: high", "a number, a list"),
        ("op: set\nlevel: [1, 2, 3]\nlayer: [0, 1]", "3 numbers, and there are 2 layers"),
        ("op: set\nlevel: {0: 1}\nlayer: [0, 1]", "no number for layer 1"),
        ("position: final\ntext: Hello", "is one token"),
        ("position: [user, robot]", "system, user, assistant"),
        ("messages: []", "a list of messages' numbers"),
        ("text: ' '", "text is"),
    ],
)
def test_bad_steering_is_refused_by_name(tiny, tmp_path, lines, message):
    (tmp_path / "bad.yaml").write_text(f"concept: fire\n{lines}\n")
    with pytest.raises(SteeringError, match=message):
        ask(tiny, load_injections("bad.yaml"))


def test_a_level_is_a_percentile_of_the_models_own_projections(tiny, engine, tmp_path, cli):
    vector = torch.randn(engine.width)
    save_file({"mine": vector}, "mine.safetensors")
    prompts = ["Why is the sky blue?", "Tell me about fire."]
    (tmp_path / "prompts.txt").write_text("\n".join(prompts))
    (tmp_path / "cap.yaml").write_text(
        "vectors: mine.safetensors\nop: cap\nlayer: [2, 0]\nposition: prompt\n"
    )
    flags = (
        "level",
        "--model",
        tiny,
        "--injection",
        "cap.yaml",
        "--prompts",
        "prompts.txt",
        "--out",
        "done.yaml",
    )
    assert cli(*flags, "--percentile", 101)[0] == 1
    assert cli(*flags, "--percentile", 25)[0] == 0
    states = [
        block_outputs(plain_model(tiny), get_engine(ModelSpec(name=tiny)).chat.ask(text)) for text in prompts
    ]
    expected = (torch.cat([each[:, 1:] for each in states], dim=1) @ vector / vector.norm()).quantile(
        0.25, dim=1
    )
    (done,) = load_injections("done.yaml")
    assert done.level == pytest.approx({2: expected[2].item(), 0: expected[0].item()}, rel=1e-3)
    assert receipt_of(ask(tiny, done)).injected
