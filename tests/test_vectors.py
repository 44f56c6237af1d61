import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from inspect_steering import Injection, SteeringError
from inspect_steering.audit.series import sharing_vectors
from inspect_steering.inputs.concepts import NEUTRAL
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.vectors import extraction
from inspect_steering.vectors.cache import StateCache
from inspect_steering.vectors.export import export_concepts
from inspect_steering.vectors.extraction import ConceptVectors
from inspect_steering.vectors.steering import Steering, steering_for
from tests.conftest import ask
from tests.families import BLOCKS, WIDTH
from tests.models import plain_model, save_tiny_model


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_STEERING_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def plain_state(tiny, tokens, layer, at=-1):
    model, seen = plain_model(tiny), []
    hook = model.model.layers[layer].register_forward_hook(lambda _, args, out: seen.append(out[0, at]))
    with torch.no_grad():
        model(torch.tensor([tokens]))
    hook.remove()
    return seen[0]


@pytest.mark.parametrize("layer", [1, BLOCKS - 1])
@pytest.mark.parametrize("method", ["last_token", "concept_token"])
def test_batched_vectors_equal_single_ones_read_at_the_blocks_output(engine, tiny, cache, layer, method):
    def state(word):
        before_stop = engine.chat.tokenizer.encode(f"<|start|>user\nTell me about {word}")
        at = -1 if method == "last_token" else len(before_stop) - 1
        return plain_state(tiny, engine.chat.ask(f"Tell me about {word}."), layer, at)

    concepts = ["fire", "a rather long concept", "水"]
    vectors = ConceptVectors(engine)
    vectors.prepare(concepts, [0, layer])
    neutral = torch.stack([state(word) for word in NEUTRAL]).mean(dim=0)
    for concept in concepts:
        assert torch.allclose(vectors.get(concept, layer, method), state(concept) - neutral, atol=1e-3)


def test_vectors_come_from_the_base_while_an_adapter_is_active(engine, adapter, cache, monkeypatch, tmp_path):
    expected = ConceptVectors(engine).get("fire", 2, "last_token")
    monkeypatch.setenv("INSPECT_STEERING_CACHE", str(tmp_path / "other"))
    with engine.adapters.using(engine.load_adapter(Adapter(adapter))):
        assert torch.equal(ConceptVectors(engine).get("fire", 2, "last_token"), expected)


@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data[:-4] + b"\0\0\0\0"])
def test_the_cache_is_reused_and_a_damaged_entry_rebuilt(engine, cache, monkeypatch, damage):
    reads, real = [], extraction.read_states
    monkeypatch.setattr(extraction, "read_states", lambda *args: reads.append(1) or real(*args))

    def fire(layer=1):
        return ConceptVectors(engine).get("fire", layer, "last_token")

    first = fire()
    assert torch.equal(fire(), first)
    assert len(reads) == 1
    for file in cache.rglob("*.safetensors"):
        file.write_bytes(damage(file.read_bytes()))
    assert torch.equal(fire(), first)
    assert not torch.equal(fire(layer=2), first)
    assert len(reads) == 3


def test_writers_share_the_cache(cache):
    def write(number):
        shared = StateCache(model="m")
        shared.add([f"word {number % 10}"], torch.full((1, 4), float(number % 10)))
        shared.fetch([f"word {other}" for other in range(10)])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(40)))
    reader = StateCache(model="m")
    reader.fetch([f"word {number}" for number in range(10)])
    assert [reader[f"word {number}"][0].item() for number in range(10)] == list(range(10))


def test_noise_is_seeded_and_takes_a_concepts_norm(engine):
    def vector(**fields):
        return steering_for(engine).edits(Injection(**fields), Prompt([1] * 5))[0].vector

    assert torch.equal(vector(noise=1), vector(noise=1))
    assert not torch.equal(vector(noise=1), vector(noise=1 + 2**32))
    assert vector(noise=1, concept="fire").norm() == pytest.approx(
        vector(concept="fire").norm().item(), rel=1e-5
    )


def select(file, **fields):
    return read_vectors(file).select(Injection(vectors=file, **fields), BLOCKS, WIDTH)


def test_the_vectors_command_writes_a_file_that_knows_its_layers(cli, engine, tiny):
    code, _ = cli(
        "vectors", "--model", tiny, "--concepts", "fire,wolf", "--layer", "0,1", "--out", "v.safetensors"
    )
    with safe_open("v.safetensors", "pt") as file:
        metadata = file.metadata()
    assert (code, metadata["model"], json.loads(metadata["layer"])) == (0, tiny, [0, 1])
    chosen = select("v.safetensors", concept="wolf")
    assert list(chosen) == [0, 1]
    assert torch.equal(chosen[1], steering_for(engine).concepts.get("wolf", 1, "last_token"))
    assert cli("vectors", "--model", tiny, "--out", "v.safetensors")[0] == 1


def test_pairs_give_the_mean_difference(cli, engine, tiny, tmp_path):
    (tmp_path / "mood.csv").write_text("positive,negative\nI am glad,I am sad\nGood day,A bad day indeed\n")
    assert cli("vectors", "--model", tiny, "--pairs", "mood.csv", "--layer", 1)[0] == 0
    texts = ("I am glad", "I am sad", "Good day", "A bad day indeed")
    a, b, c, d = (plain_state(tiny, engine.chat.ask(text), 1) for text in texts)
    assert torch.allclose(select("vectors.safetensors")[1], (a - b + c - d) / 2, atol=1e-3)


def test_torch_files_by_name_by_layer_and_bare():
    rows = torch.randn(2, WIDTH)
    torch.save({"a": rows[0].bfloat16(), "b": rows}, "named.pt")
    torch.save({2: rows[1], 1: rows[0]}, "layers.pt")
    torch.save(rows[0], "bare.pt")
    assert torch.equal(select("named.pt", concept="a")[3], rows[0].bfloat16().float())
    assert torch.equal(select("named.pt", concept="b", layer=(2, 0))[0], rows[1])
    assert torch.equal(select("layers.pt", layer=2)[2], rows[1])
    assert list(select("layers.pt")) == [1, 2]
    assert torch.equal(select("bare.pt", layer=0)[0], rows[0])


ROWS = torch.randn(BLOCKS + 1, WIDTH)
LAYOUTS = {
    "embedding_row_first.pt": ROWS,
    "row_a_block.pt": ROWS[1:],
    "list_of_rows.pt": list(ROWS[1:]),
    "with_notes.pt": {"vector": ROWS[2], "layer": 1, "concept_name": "kettle", "norm": torch.tensor(2.0)},
    "numpy_inside.pt": ROWS[2].numpy(),
    "plain.npy": ROWS[2].double().numpy(),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_vectors_as_the_field_saves_them(name):
    np.save(name, LAYOUTS[name]) if name.endswith(".npy") else torch.save(LAYOUTS[name], name)
    ((layer, vector),) = select(name, layer=1).items()
    assert (layer, torch.equal(vector, ROWS[2])) == (1, True)


@pytest.mark.parametrize("note", [1, [1], "1", torch.tensor([1]), np.int64(1)], ids=repr)
def test_a_noted_layer_is_the_default(note):
    torch.save({"vector": ROWS[2], "layer": note}, "v.pt")
    assert list(select("v.pt")) == [1]


@pytest.mark.parametrize(
    "content",
    [
        {"1": ROWS[1], "2": ROWS[2]},
        {"layer_2": ROWS[2], "layer_1": ROWS[1]},
        {"model.layers.1": ROWS[1], "model.layers.2": ROWS[2]},
        {"blocks.2.hook_resid_pre": ROWS[1], "blocks.3.hook_resid_pre": ROWS[2]},
        {1 - BLOCKS: ROWS[1], 2 - BLOCKS: ROWS[2]},
        {0: 0 * ROWS[0], 1: ROWS[1], 2: ROWS[2]},
        {"layer_0": ROWS[1], "layer_1": ROWS[2], "layer_names": "['model.layers[1]', 'model.layers[2]']"},
        {"layer_2": ROWS[1], "layer_3": ROWS[2], "hook": "resid_pre"},
        {
            "vector": ROWS[1:3],
            "layer_num": [1, 2],
            "config": {"max_window_layers": 3, "layer_types": ["attention"]},
        },
        {"vector": ROWS[1:3], "target_layers": [1, 2], "num_layers": 4},
        {"vector": ROWS[1:3], "config": {"layer_ids": [2, 3], "hook": "resid_pre"}},
        {"vector": ROWS[1:3], "config": '{"layers": [1, 2]}'},
    ],
    ids=lambda content: " ".join(map(str, content)),
)
def test_layers_are_read_from_keys_and_notes(content):
    torch.save(content, "v.pt")
    chosen = select("v.pt")
    assert list(chosen) == [1, 2] and torch.equal(torch.stack(list(chosen.values())), ROWS[1:3])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("mood_layer1.pt", ROWS[1], "only its name"),
        ("v.pt", {"v": ROWS[1], "layer": "middle"}, "layer is 'middle'"),
        ("v.pt", {"v": ROWS[1], "read_layer": 1, "steer_layer": 2}, "read_layer and steer_layer differ"),
        ("v.pt", {"v": ROWS[1], "layers": "1-3"}, "layers is '1-3'"),
        ("v.pt", {"v": ROWS[1], "hidden_state_index": 2}, "hidden_state_index is '2'"),
        ("v.pt", {"hidden_states.2": ROWS[1]}, "its key is"),
        ("v.pt", {"v": ROWS[1], "layer": 1, "config": {"layer": 2}}, "differ"),
        ("v.pt", {"mlp_out": ROWS[1], "layer": 1}, "made at 'mlp'"),
        ("v.pt", {"layer_1": ROWS[1], "layer": 2}, "keys and its notes differ"),
        ("v.pt", {"v": ROWS[1], "hook_name": "blocks.1.hook_mlp_out"}, "made at 'mlp'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_in_doubt_must_be_given(name, content, cause):
    torch.save(content, name)
    with pytest.raises(SteeringError, match=cause):
        select(name)
    assert torch.equal(select(name, layer=1)[1], ROWS[1])


def test_our_own_file_is_for_its_model_or_a_series_that_has_it(tiny, tmp_path):
    other, third = (save_tiny_model(tmp_path / str(seed), seed=seed) for seed in (1, 2))
    export_concepts("v.safetensors", other, ["1984"], layer=1)
    steering = Injection(vectors="v.safetensors")
    with pytest.raises(SteeringError, match="made from another model"):
        ask(tiny, steering)
    assert ask(tiny, steering, model_args={"any_base": True}).metadata["injection"]["injected"]
    for last, is_shared in ((other, "vectors"), (third, False)):
        series = sharing_vectors([(ModelSpec(name=each), None) for each in (tiny, last)], [steering])
        assert series[0][0].any_base == is_shared
    assert ask(other, steering).metadata["injection"]["applied"][0]["dose"]["layer"] == 1
    save_tiny_model(other, seed=3)
    with pytest.raises(SteeringError, match="made from another model"):
        ask(other, steering)


def test_a_cache_that_cannot_be_written_warns_and_the_run_goes_on(engine, monkeypatch, caplog, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("INSPECT_STEERING_CACHE", str(tmp_path / "file/cache"))
    (edit,) = Steering(engine).edits(Injection(concept="kettle"), Prompt([1] * 5))
    assert edit.vector.norm() > 0
    assert "Cannot write to the cache" in caplog.text


class Payload:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        ({"a": torch.ones(7)}, {}, rf"shape \[7\].*\[{WIDTH}\]"),
        ({"apple": torch.ones(WIDTH)}, {"concept": "aple"}, "Did you mean 'apple'"),
        ({"a": torch.zeros(WIDTH)}, {}, "zero or not finite"),
        ({"a": torch.full((WIDTH,), torch.nan)}, {}, "zero or not finite"),
        ({"a": torch.ones(3, WIDTH)}, {"layer": (0, 1)}, "must list 3 blocks"),
        ({1: torch.ones(WIDTH), 2: torch.ones(WIDTH)}, {"layer": 0}, "no row for layer 0"),
        ({"a": "text"}, {}, "name -> tensor"),
        ({"a": Payload()}, {}, "could run code"),
    ],
)
def test_bad_vector_files_are_refused(content, fields, message, tmp_path):
    torch.save(content, "v.pt")
    with pytest.raises(SteeringError, match=message):
        select("v.pt", **fields)
    assert not (tmp_path / "ran").exists()


def test_a_changed_file_is_read_again():
    for value in (1.0, 2.0):
        save_file({"a": torch.full((WIDTH,), value)}, "v.safetensors")
        assert select("v.safetensors")[3][0] == value
