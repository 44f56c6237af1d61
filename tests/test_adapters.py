"""Adapters that PEFT loads give PEFT's logits."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig

from inspect_steering import Injection, ModelSpec, SteeringError
from inspect_steering.engine.loaded import get_engine
from inspect_steering.models.architectures import auto_class
from tests.conftest import ask, run_python
from tests.models import TEMPLATE, hooked_logits, save_tiny_model, tiny_tokenizer


def load(base):
    return auto_class(AutoConfig.from_pretrained(base)).from_pretrained(base, attn_implementation="eager")


def trained(base, folder, kind=peft.LoraConfig, **config):
    """Saves an adapter whose every weight has moved, and returns PEFT's own model."""
    if kind is peft.LoraConfig:
        config = {"r": 4, "target_modules": ["q_proj", "v_proj"]} | config
    model = peft.get_peft_model(load(base), kind(**config))
    torch.manual_seed(0)
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return model.eval()


def ours(name, **options):
    output = ask(name, text="Hi", max_tokens=1, logprobs=True, top_logprobs=3, **options)
    return [each.logprob for each in output.choices[0].logprobs.content[0].top_logprobs]


def theirs(model, template=TEMPLATE):
    turns = [{"role": "user", "content": "Hi"}]
    tokens = tiny_tokenizer(template).apply_chat_template(
        turns, add_generation_prompt=True, return_dict=False
    )
    return pytest.approx(
        hooked_logits(model, tokens, ())[-1].log_softmax(0).topk(3).values.tolist(), abs=2e-3
    )


@pytest.fixture
def base(tmp_path):
    return save_tiny_model(tmp_path / "base")


@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
@pytest.mark.parametrize(
    "config",
    [
        {"target_modules": ["q_proj", "lm_head"]},
        {"target_modules": ["q_proj", "embed_tokens"]},
        {"modules_to_save": ["layers.2"]},
        {"modules_to_save": ["lm_head"]},
        {"use_dora": True},
    ],
    ids=str,
)
def test_an_adapter_gives_pefts_logits_and_leaves_the_base_clean(base, config):
    model = trained(base, "adapter", **config)
    assert ours(f"{base}:adapter") == theirs(model) != ours(base)
    assert ours(base) == theirs(load(base))


def test_two_kinds_of_adapter_take_turns(base):
    models = {"lora": trained(base, "lora"), "ia3": trained(base, "ia3", peft.IA3Config)}
    for name in ("lora", "ia3", "lora"):
        assert ours(f"{base}:{name}") == theirs(models[name])


def test_adapters_that_peft_cannot_hold_together_take_turns(tmp_path):
    base = save_tiny_model(tmp_path / "base", tie_word_embeddings=True)
    configs = {"tokens": {"trainable_token_indices": [0, 1]}, "whole": {"modules_to_save": ["embed_tokens"]}}
    models = {name: trained(base, name, **config) for name, config in configs.items()}
    for name in ("tokens", "whole", "tokens"):
        assert ours(f"{base}:{name}") == theirs(models[name])
    assert ours(base) == theirs(load(base))


def test_gemma_3_keys_from_before_its_modules_moved(tmp_path):
    base = save_tiny_model(tmp_path / "base", "gemma3")
    model, file = trained(base, "adapter"), "adapter/adapter_model.safetensors"
    old = {
        key.replace("model.model.language_model.", "model.language_model.model."): value
        for key, value in load_file(file).items()
    }
    assert old.keys() != load_file(file).keys()
    save_file(old, file)
    assert ours(f"{base}:adapter") == theirs(model)


def test_the_template_saved_with_an_adapter_is_used_unless_another_is_named(base):
    model, own = trained(base, "adapter"), TEMPLATE.replace("\n", " says: ")
    tiny_tokenizer(own).save_pretrained("adapter")
    assert ours(f"{base}:adapter") == theirs(model, own)
    assert ours(f"{base}:adapter", model_args={"chat_template": TEMPLATE}) == theirs(model)


def test_a_base_folder_with_adapter_files_is_refused(base):
    trained(base, "adapter")
    shutil.copytree("adapter", base, dirs_exist_ok=True)
    with pytest.raises(SteeringError, match="holds adapter files"):
        ask(base)


def test_a_hub_adapter_has_a_subfolder_and_a_revision(base, monkeypatch, tmp_path):
    model = trained(base, "hub/v2/runs/best")

    def download(repo, revision, allow_patterns):
        assert repo == "lab/adapters"
        assert "runs/best/adapter_config.json" in allow_patterns
        return tmp_path / "hub" / revision

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert ours(f"{base}:lab/adapters/runs/best@v2") == theirs(model)


def test_a_colon_may_stand_in_a_folders_name(tmp_path):
    base = save_tiny_model(tmp_path / "run 12:30")
    model = trained(base, "step:40")
    assert ours(base) == theirs(load(base))
    assert ours(f"{base}:step:40") == theirs(model)


def test_an_adapter_works_on_offloaded_layers(base, monkeypatch, tmp_path):
    places = {
        f"model.{part}": "cpu" for part in ("embed_tokens", "norm", "rotary_emb", "layers.0", "layers.1")
    }
    places |= {"lm_head": "cpu", "model.layers.2": "disk", "model.layers.3": "disk"}
    loader = auto_class(AutoConfig.from_pretrained(base))
    monkeypatch.setattr(
        "inspect_steering.engine.embedded.load_model",
        lambda _: loader.from_pretrained(base, device_map=places, offload_folder=tmp_path / "offload").eval(),
    )
    model = trained(base, "adapter")
    assert [ours(f"{base}:adapter"), ours(base), ours(f"{base}:adapter")] == [
        theirs(each) for each in (model, load(base), model)
    ]


def test_a_refused_adapter_leaves_the_base_clean(base):
    trained(base, "adapter", init_lora_weights=False)
    config = Path("adapter/adapter_config.json")
    config.write_text(config.read_text().replace('"q_proj"', '"q_proj", "mlp"'))
    with pytest.raises(SteeringError, match="does not fit"):
        ask(f"{base}:adapter")
    assert ours(base) == theirs(load(base))


def test_a_base_is_known_by_its_own_weights_while_an_adapter_runs(base):
    trained(base, "adapter", modules_to_save=["embed_tokens"])
    engine = get_engine(ModelSpec(name=base))
    before = engine.signature()
    with engine.adapters.using(engine.adapters.load(Path("adapter"), "1")):
        assert engine.signature() == before


def test_a_damaged_adapter_is_named(base):
    trained(base, "adapter")
    Path("adapter/adapter_model.safetensors").write_bytes(b"cut")
    with pytest.raises(SteeringError, match=r"adapter_model.safetensors is damaged"):
        ask(f"{base}:adapter")


@pytest.mark.parametrize(
    "change", [{"kasa_config": {}}, {"init_lora_weights": "lora_ga"}, {"init_lora_weights": "pissa"}], ids=str
)
def test_an_adapter_that_changes_the_base_is_refused_and_the_base_kept(base, change, monkeypatch):
    trained(base, "adapter")
    config = Path("adapter/adapter_config.json")
    change = {key: value or {"beta": 0.1} for key, value in change.items()}
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    if change.get("init_lora_weights") == "pissa":
        # As if it were a kind that we have not heard of.
        monkeypatch.setattr("inspect_steering.engine.adapters._require_removable", lambda *_: None)
    with pytest.raises(SteeringError, match="changes the base's weights"):
        ask(f"{base}:adapter")
    assert ours(base) == theirs(load(base))


def test_an_adapters_template_leaves_the_concept_vectors_alone(base):
    trained(base, "adapter")
    tiny_tokenizer(TEMPLATE.replace("\n", " says: ")).save_pretrained("adapter")
    outputs = [ask(name, Injection(concept="fire")) for name in (base, f"{base}:adapter")]
    assert (
        len({each.metadata["injection"]["applied"][0]["layers"][0]["vector_hash"] for each in outputs}) == 1
    )


def test_an_adapter_loads_without_bitsandbytes(tiny, adapter):
    code = (
        "import sys, inspect_steering as s; s.load_model(*sys.argv[1:]); print('bitsandbytes' in sys.modules)"
    )
    assert run_python("-c", code, tiny, adapter).stdout == "False\n"
