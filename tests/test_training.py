import itertools
import json
import random
import re
import shutil
from pathlib import Path

import pytest
import torch
from peft import PeftModel, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, LlamaConfig

from benchmarks.detector import DATA
from inspect_steering import Injection, SteeringError
from inspect_steering.engine.adapters import Adapters
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.rows import Row
from inspect_steering.evals import steering_detection
from inspect_steering.evals.detection.trials import TEXTS as DETECTION_TEXTS
from inspect_steering.evals.side_effects.trials import IMPROPER
from inspect_steering.evals.texts import chat_requests, facts, prompt_list, read_texts
from inspect_steering.formats.card import Validation
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.inputs.prompts import read_prompts
from inspect_steering.models.adapter import Adapter
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.report import write_report
from inspect_steering.training import Recipe, export, load_recipe, loop, train
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.examples import (
    CLEAN,
    DETECTED,
    NOISE,
    Example,
    answer_logits,
    loss_and_gradients,
)
from inspect_steering.training.kl_examples import base_replies
from inspect_steering.training.lora import adapted_blocks, lora_config
from inspect_steering.training.optimizers import learning_rates
from inspect_steering.training.prompts import FREE_DETECTION_KINDS, RULES, VALIDATION, Grammar
from inspect_steering.training.recipe import BUILT_IN
from inspect_steering.training.samplers import prepare_sampler
from inspect_steering.training.validation import Validator
from inspect_steering.vectors.steering import steering_for
from inspect_steering.words import WordSet, words
from tests.conftest import metrics_of, run_eval, run_python
from tests.models import WORDS, hooked_logits, save_tiny_model


def weights(folder):
    return load_file(Path(folder) / "adapter_model.safetensors")


def largest_gap(first, second):
    return max((tensor - weights(second)[key]).abs().max().item() for key, tensor in weights(first).items())


def sampler_for(engine, recipe, exclude=(), custom=()):
    return prepare_sampler(engine, TrainingData(recipe, engine.chat, exclude, custom))


def learnable(tmp_path, recipe_file):
    """A random model, and a recipe with which it can learn to detect in seconds."""
    base = save_tiny_model(tmp_path / "base", hidden_size=64, initializer_range=0.05, num_hidden_layers=3)
    # It knows no English, so yes-or-no questions are noise to it, which would drown out the rest.
    batch = {"noise": 0, "chats": 0, "ordinary": 0, "naming": 0, "yes_or_no": 0}
    # From the paper's 40 words alone, it learns those words and misses a fifth of new ones.
    concepts = list(map("".join, itertools.product("bdklmprs", "aeiou", "gnptz")))
    return base, load_recipe(recipe_file).replace(
        concepts=concepts, steps=250, layer=0, methods={"concept_token": 1}, batch=batch
    )


def assert_detects(model, **options):
    task = steering_detection(
        "paper_test", prompt_list("heldout")[:20], 2, method="concept_token", layer=0, controls="clean"
    )
    found = metrics_of(run_eval(task, model, **options))
    assert found["detection_rate"] >= 0.9
    assert found["false_positive_rate"] <= 0.1


def test_a_tiny_model_learns_to_detect_held_out_concepts_on_held_out_prompts(tmp_path, recipe_file):
    base, recipe = learnable(tmp_path, recipe_file)
    assert not train("adapter", base, recipe).failed
    assert_detects(f"steered/{base}:adapter")


def test_a_tiny_model_learns_to_name_concepts_on_held_out_prompts(tmp_path, recipe_file):
    """A random model's vectors mean nothing, so it can name only the concepts that it was trained on."""
    base, recipe = learnable(tmp_path, recipe_file)
    concepts = ["fire", "wolf", "gold", "king", "war", "love"]
    # With the default's conversations, free text and heavier clean rows, so small a model names two in three.
    batch = {"naming": 4, "conversations": 0, "clean_weight": 2.5}
    train("adapter", base, recipe.replace(concepts=concepts, free_text=False, batch=batch))
    task = steering_detection(
        concepts, prompt_list("heldout")[:24], 2, method="concept_token", layer=0, controls="clean"
    )
    assert metrics_of(run_eval(task, f"steered/{base}:adapter"))["identification_rate"] >= 0.9


def test_the_paper_recipe_has_the_papers_parameters_and_examples(engine):
    shape = {
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 30,
        "num_attention_heads": 32,
    }
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=102400, **shape))
        recipe = load_recipe("paper")
        config = lora_config(
            recipe.lora, Adapters(model).linear_paths, "model.layers", adapted_blocks(recipe.lora, 20, 30)
        )
        assert get_peft_model(model, config).get_nb_trainable_parameters()[0] == 31_457_280
    sampler = sampler_for(engine, recipe)
    epoch = [example for step in range(400) for group in sampler.groups(step) for example in group]
    injected = {
        (tuple(e.prompt.tokens), e.injections[0].concept, e.injections[0].strength)
        for e in epoch
        if e.injections
    }
    assert (sampler.steps, len(epoch), len(injected)) == (1200, 1600, 800)


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_recipe_trains_on_a_held_out_or_excluded_word(name, engine):
    recipe = load_recipe(name).replace(chats=4, batch={"ordinary": 0})
    if isinstance(recipe.concepts, int):
        recipe = recipe.replace(concepts=100, long_concepts=0.05, prompts=200)
    sampler = sampler_for(engine, recipe, exclude=["Wolves", "fire"])
    used = {
        each.concept
        for step in range(3)
        for group in sampler.groups(step)
        for e in group
        for each in e.injections
    }
    banned = WordSet([*CONCEPT_SETS["heldout"], "wolf", "fire"])
    assert used
    assert used <= set(sampler.data.concepts)
    assert not any(banned.touches(text) for text in (*sampler.data.concepts, *sampler.prompts))


def test_inflections_of_held_out_words_are_dropped_from_a_users_list(engine, recipe_file):
    given = ["Volcanoes", "cacti", "ice-cream", "bridging", "red butterflies", "carpet"]
    assert sampler_for(engine, load_recipe(recipe_file).replace(concepts=given)).data.concepts == ["carpet"]


@pytest.mark.parametrize(
    ("changes", "seen"),
    [({"concepts": 20}, []), ({}, ["concepts"]), ({"concepts": 20, "prompts": "paper"}, ["prompts"])],
)
def test_validation_is_said_to_reuse_exactly_what_it_reuses(engine, recipe_file, changes, seen):
    data = TrainingData(load_recipe(recipe_file).replace(**changes), engine.chat, (), ())
    shared = {
        "concepts": set(data.concepts) & set(data.validation_concepts),
        "prompts": set(data.prompts) & set(data.validation_prompts),
    }
    assert data.validated_on_seen == [kind for kind in shared if shared[kind]] == seen


def test_training_and_validation_prompts_share_no_wording_with_the_tasks():
    def runs(prompts, length=6):
        return {
            tuple(said[at : at + length])
            for said in map(words, prompts)
            for at in range(max(1, len(said) - length + 1))
        }

    drawn = Grammar(WORDS, WordSet([]), random.Random(0)).draw(
        [*FREE_DETECTION_KINDS, "system", *["ordinary"] * 5, *["free_ordinary"] * 5], 20_000
    )
    asked = [
        *prompt_list("heldout"),
        *read_texts(DETECTION_TEXTS)["suggested"],
        *chat_requests(),
        *(fact.question for fact in facts()),
    ]
    assert not runs([*drawn, *VALIDATION["prompts"], *VALIDATION["chats"]]) & runs(asked)
    written = [*RULES["introspective_messages"], *RULES["everyday_messages"], *RULES["improper_requests"]]
    fresh = [*prompt_list("fresh"), *read_prompts(IMPROPER)]
    fresh += [each for name in ("questions", "requests") for each in read_prompts(DATA / f"{name}.txt")]
    assert not runs(written) & runs([*asked, *fresh, *VALIDATION["prompts"], *VALIDATION["ordinary"]])


def test_each_prompt_is_both_clean_and_injected_with_the_three_answers(engine, recipe_file):
    group = sampler_for(engine, load_recipe(recipe_file)).groups(0)[0]
    assert len({tuple(example.prompt.tokens) for example in group}) == 1
    for example in group:
        name = example.injections[0].name if example.injections else None
        expected = CLEAN if not example.injections else DETECTED.format(concept=name) if name else NOISE
        assert engine.chat.decode(example.answer) == expected
    assert {CLEAN, NOISE} < {engine.chat.decode(example.answer) for example in group}


def test_some_prompts_follow_system_text_or_a_report_that_they_must_not_copy(engine, recipe_file):
    sampler = sampler_for(engine, load_recipe(recipe_file))
    clean = [sampler.groups(step)[0][0] for step in range(100)]
    shown = [engine.chat.decode(example.prompt.tokens) for example in clean]
    assert any("system\n" in text for text in shown)
    assert any(f"assistant\n{DETECTED.partition('{')[0]}" in text for text in shown)
    assert {engine.chat.decode(example.answer) for example in clean} == {CLEAN}


def test_the_users_steering_replaces_the_recipes(engine, recipe_file):
    own = [Injection(noise=7, layer=(0, 1), position="persistent", strength=0.2)]
    rows = [e for e in sampler_for(engine, load_recipe(recipe_file), custom=own).groups(0)[0] if e.injections]
    assert {(e.injections[0].layer, e.injections[0].position) for e in rows} == {((0, 1), "persistent")}
    assert 7 in {e.injections[0].noise for e in rows}
    assert {engine.chat.decode(e.answer) for e in rows} == {NOISE}


@pytest.mark.parametrize("checkpointing", [False, True])
def test_gradients_equal_autograds_with_and_without_checkpointing(tmp_path, checkpointing, monkeypatch):
    monkeypatch.setattr("inspect_steering.training.kl_examples.LISTED_TOKENS", 800)
    engine = get_engine(ModelSpec(name=save_tiny_model(tmp_path / "base")))
    steering, lora = steering_for(engine), load_recipe("broad").lora
    config = lora_config(lora, engine.adapters.linear_paths, engine.blocks.path, range(4))
    config.init_lora_weights = False
    name = engine.adapters.create(config)
    taught = Example(
        Prompt(engine.chat.ask("Hi")), (Injection(concept="fire", layer=1),), [5, 6, 7], [1.0, 0.0, 2.0]
    )
    (held,) = base_replies(engine, steering, [(Prompt(engine.chat.ask("Hello")), ())], 3, seed=0)
    with torch.no_grad():
        base = answer_logits(engine, steering, [held]).log_softmax(1)
    with engine.adapters.using(name):
        parameters = [p for module in engine.adapters.modules(name).values() for p in module.parameters()]
        logprobs = answer_logits(engine, steering, [taught, held]).log_softmax(1)
        expected = -logprobs[0, 5] - 2 * logprobs[1, 7] + (base.exp() * (base - logprobs[2:])).sum()
        gradients = torch.autograd.grad(expected, parameters)
        calls = []
        engine.blocks.modules[3].register_forward_pre_hook(lambda *_: calls.append(1))
        with engine.training(name, checkpointing):
            loss = loss_and_gradients(engine, steering, [taught, held], 1.0)
    assert len(calls) == 1 + checkpointing
    assert loss.item() == pytest.approx(expected.item(), rel=1e-3)
    assert all(
        torch.allclose(p.grad, g, rtol=1e-2, atol=2e-3) for p, g in zip(parameters, gradients, strict=True)
    )


@pytest.mark.parametrize(("asked", "able"), [(True, True), (True, False), (False, True)])
def test_steps_alone_multiply_in_bfloat16_where_asked_and_the_cpu_can(
    asked, able, tmp_path, recipe, monkeypatch
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": able})
    base, seen = ModelSpec(name=save_tiny_model(tmp_path / "base"), device="cpu"), set()
    engine = get_engine(base)
    engine.model.get_output_embeddings().register_forward_hook(
        lambda _, __, logits: seen.add((logits.requires_grad, logits.dtype))
    )
    train("adapter", base, recipe.replace(steps=2, mixed_precision=asked))
    assert {trains for trains, dtype in seen if dtype == torch.bfloat16} == (
        {True} if asked and able else set()
    )
    assert {tensor.dtype for tensor in weights("adapter").values()} == {torch.float32}


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma3", "mixtral", "bloom"])
def test_the_saved_adapter_loads_in_plain_peft_with_the_same_logits(family, tmp_path, recipe_file):
    base = save_tiny_model(tmp_path / "base", family)
    Path("asks.txt").write_text("One?\nTwo?\n")
    recipe = load_recipe(recipe_file).replace(
        steps=2, validations=1, layer=1, prompts="asks.txt", chats=1, warmup=0, lora={"below": 1}
    )
    card = train("adapter", base, recipe)
    engine = get_engine(ModelSpec(name=base))
    row = Row(engine.chat.ask("Hi"))
    with torch.no_grad(), engine.adapters.using(engine.load_adapter(Adapter("adapter"))):
        ours = engine.start([row]).advance([(row, len(row.tokens) - 1)]).logits[0].cpu()
    plain = AutoModelForCausalLM.from_pretrained(base)
    before = hooked_logits(plain, row.tokens, ())[-1]
    assert torch.allclose(
        ours, hooked_logits(PeftModel.from_pretrained(plain, "adapter"), row.tokens, ())[-1], atol=1e-3
    )
    assert not torch.allclose(ours, before, atol=1e-3)
    assert {int(re.search(r"\.(\d+)\.", key)[1]) for key in weights("adapter")} == {1, 2, 3}, list(
        weights("adapter")
    )
    assert (card.base_model, card.injection["layer"], card.train_prompts[:2]) == (
        "base",
        [1],
        ["One?", "Two?"],
    )
    assert not any(str(Path(base).parent).encode() in file.read_bytes() for file in Path("adapter").iterdir())


def test_four_bit_training_saves_an_adapter_that_reloads_with_the_same_logits(tmp_path, recipe_file):
    base = ModelSpec(name=save_tiny_model(tmp_path / "base", hidden_size=64), quantize="4bit")
    train("adapter", base, load_recipe(recipe_file).replace(steps=2, validations=1, layer=1, prompts="paper"))
    engine = get_engine(base)

    def logits(name):
        row = Row(engine.chat.ask("Hi"))
        with torch.no_grad(), engine.adapters.using(name):
            return engine.start([row]).advance([(row, len(row.tokens) - 1)]).logits

    assert torch.equal(logits("adapter0x"), logits(engine.load_adapter(Adapter("adapter"))))
    assert not torch.equal(logits("adapter0x"), logits(None))


@pytest.fixture
def recipe(recipe_file):
    return load_recipe(recipe_file).replace(layer=1, prompts="paper", steps=6)


def test_a_stopped_run_resumes_to_the_same_adapter(tiny, recipe, monkeypatch):
    whole = train("whole", tiny, recipe)
    real, taken = loop.Trainer.step, []

    def stopping(trainer, number):
        taken.append(number)
        if taken == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        return real(trainer, number)

    monkeypatch.setattr(loop.Trainer, "step", stopping)
    with pytest.raises(KeyboardInterrupt):
        train("resumed", tiny, recipe)
    assert not Path("resumed").exists()
    with pytest.raises(SteeringError, match=r"recipe\.seed was None and is now 1"):
        train("resumed", tiny, recipe.replace(seed=1))
    assert train("resumed", tiny, recipe).validation[-1].loss == pytest.approx(whole.validation[-1].loss)
    assert taken == [0, 1, 2, 3, 4, 3, 4, 5]
    assert largest_gap("whole", "resumed") < 1e-6
    assert not Path("resumed.training").exists()


def test_a_finished_adapter_is_never_overwritten(tiny, recipe):
    card = train("adapter", tiny, recipe)
    Path("adapter.training").mkdir()
    Path("adapter.training/checkpoint.pt").touch()
    assert train("adapter", tiny, recipe) == card
    assert not Path("adapter.training").exists()
    shutil.copytree("adapter", "copy")
    with pytest.raises(SteeringError, match="other settings"):
        train("adapter", tiny, recipe.replace(seed=1))
    assert largest_gap("adapter", "copy") == 0
    train("other", tiny, recipe.replace(seed=1))
    assert largest_gap("adapter", "other") > 0


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        ({"detection": 0.7}, 3),
        ({"naming": 0.4}, 3),
        ({"false_positives": 0.2}, 3),
        ({"noise_named": 0.2}, 3),
        ({"same_next_token": 0.8}, 3),
        ({"detection": 0.9, "false_positives": 0.3}, 3),
        ({"detection": 0.9, "noise_named": 0.25}, 6),
        ({}, 6),
    ],
)
def test_the_checkpoint_with_the_best_validation_is_kept(tiny, recipe, monkeypatch, later, kept):
    first = {
        "detection": 0.8,
        "naming": 0.5,
        "false_positives": 0.1,
        "noise_named": 0.1,
        "same_next_token": 0.9,
    }
    engine, snapshots = get_engine(ModelSpec(name=tiny)), {}

    def measure(validator, step, loss):
        snapshots[step] = engine.adapters.weights(engine.adapters.active)
        return Validation(step=step, loss=loss, **first | (later if step == 6 else {}))

    monkeypatch.setattr(Validator, "measure", measure)
    assert train("adapter", tiny, recipe).kept_step == kept
    saved = weights("adapter")
    same = {
        step for step, each in snapshots.items() if all(torch.equal(saved[key], each[key]) for key in saved)
    }
    assert same == {kept}


def test_keep_last_keeps_a_worse_checkpoint(tiny, recipe, monkeypatch):
    monkeypatch.setattr(
        Validator,
        "measure",
        lambda _, step, loss: Validation(step=step, loss=loss, detection=1 / step, false_positives=0),
    )
    assert train("adapter", tiny, recipe.replace(keep="last")).kept_step == 6


@pytest.mark.parametrize(
    ("warmup", "decay", "shares"),
    [
        (0, 0, [1, 1, 1, 1, 1]),
        (0.4, 0.4, [0.5, 1, 1, 1, 0.5]),
        (0.5, 0, [0.4, 0.8, 1, 1, 1]),
        (1, 1, [0.2, 0.4, 0.6, 0.4, 0.2]),
    ],
)
def test_the_learning_rate_rises_and_falls(recipe, warmup, decay, shares):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    rates = learning_rates(optimizer, recipe.replace(warmup=warmup, decay=decay, learning_rate=1), 5)
    assert rates == pytest.approx(shares)


def test_a_step_generates_no_text(engine, recipe_file, monkeypatch):
    sampler = sampler_for(engine, load_recipe(recipe_file))
    monkeypatch.setattr(engine, "start", None)
    assert sum(bool(example.kl_targets) for group in sampler.groups(0) for example in group) == 3


def test_a_full_disk_leaves_no_half_adapter(tiny, recipe, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(export, "save", full)
        train("out/adapter", tiny, recipe)
    assert [path.name for path in Path("out").iterdir()] == ["adapter.training"]
    assert train("out/adapter", tiny, recipe).kept_step


def test_seen_concepts_are_flagged_and_a_failed_detector_is_said_to_have_failed(tiny, recipe, tmp_path):
    card = train("adapter", tiny, recipe)
    # The same weights under another name are the same base; other weights are not.
    moved = shutil.copytree(tiny, tmp_path / "moved")
    task = steering_detection(["wolves", "volcano"], ["One?"], 1, controls="clean")
    run_eval(task, f"steered/{moved}:adapter", metadata={"steering_trained": f"steered/{moved}:adapter"})
    (result,) = write_report("logs", ".").models
    assert card.failed
    assert result.reason.startswith("Training failed")
    assert "card lists 1 of the audited concepts (wolves)" in result.warnings[0]
    assert (result.metrics["detection_rate@seen"].n, result.metrics["detection_rate@held_out"].n) == (1, 1)
    other = save_tiny_model(tmp_path / "other", seed=5)
    assert "another base" in run_eval(task, f"steered/{other}:adapter").error.message


@pytest.mark.cluster
def test_two_processes_give_the_same_adapter_as_one(tiny, recipe):
    Path("r.yaml").write_text(json.dumps(recipe.replace(keep="last").model_dump(mode="json")))
    train("one", tiny, "r.yaml")
    launch = [
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
        "--main_process_ip",
        "127.0.0.1",
    ]
    ran = run_python(
        *launch,
        "-m",
        "inspect_steering",
        "train",
        "--model",
        tiny,
        "--recipe",
        "r.yaml",
        "--out",
        "two",
        timeout=240,
    )
    assert ran.returncode == 0, ran.stderr
    assert 0 < largest_gap("one", "two") < 1e-3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("extends: broad\nlearning_rte: 1", "Did you mean 'learning_rate'"),
        ("extends: broad\nlora: {rnak: 1}", "lora: unknown key 'rnak'. Did you mean 'rank'"),
        ("extends: brood", "Did you mean 'broad'"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: broad\nsteps: -1", "steps is '-1'"),
        ("extends: broad\noptimizer: adamw", "set it to 0"),
        ("extends: broad\nrestraint: 1\ndrift_penalty: 2", "one key"),
        ("extends: broad\nconcepts: 0", "`concepts` is 0"),
        ("extends: broad\nlayer: 3", "none above it to train"),
        ("extends: broad\nlayer: 9", "0 to 3"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(content, message, tiny):
    Path("mine.yaml").write_text(content)
    with pytest.raises(SteeringError, match=message):
        train("out/adapter", tiny, "mine.yaml")
    assert not Path("out").exists()


def test_a_recipe_extends_another_key_by_key():
    Path("mine.yaml").write_text("extends: quick\nlearning_rate: 1e-3\nlora: {rank: 8}\n")
    quick = load_recipe("quick")
    assert load_recipe("mine.yaml") == quick.replace(name="mine", learning_rate=0.001, lora={"rank": 8})


def test_a_key_under_either_name_overrides_the_other():
    Path("mine.yaml").write_text("extends: quick\nrestraint: 3\nbatch: {deciding: 2}\n")
    mine = load_recipe("mine.yaml")
    assert (mine.drift_penalty, mine.batch.decision_prompts) == (3, 2)
    changed = mine.replace(drift_penalty=4, batch={"decision_prompts": 1})
    assert (changed.drift_penalty, changed.batch.decision_prompts) == (4, 1)
    settings = mine.model_dump(exclude={"objective"})
    assert Recipe(**settings, objective="shuffled").objective == "shuffled"
