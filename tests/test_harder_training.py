import math
import random
from pathlib import Path

import pytest
import torch

from inspect_steering import Injection, SteeringError
from inspect_steering.engine import loaded as engines
from inspect_steering.engine.rows import Row
from inspect_steering.evals import steering_detection, steering_side_effects
from inspect_steering.formats.replies import receipt_of
from inspect_steering.models.base import ModelSpec
from inspect_steering.report import write_report
from inspect_steering.training import harder_tests, load_recipe, norm_penalty, train
from inspect_steering.training.cases import Case, Cases
from inspect_steering.training.dataset import TrainingData
from inspect_steering.training.examples import CLEAN, DETECTED, Example
from inspect_steering.training.harder_tests import HarderTests
from inspect_steering.training.kl_examples import generate_kl_examples
from inspect_steering.training.norm_penalty import NormPenalty
from inspect_steering.training.prompts import RULES, VALIDATION
from inspect_steering.training.readout import linear_readout
from inspect_steering.training.samplers import prepare_sampler
from inspect_steering.training.samplers.sampler import answer_to
from inspect_steering.training.validation import Validator
from inspect_steering.vectors.positions import select
from inspect_steering.vectors.steering import steering_for
from tests.conftest import ask, run_eval
from tests.models import plain_model, save_tiny_model
from tests.templates import SWITCHED

EVERY_ROW = {"conversations": 1, "ended": 1, "elsewhere": 1, "yes_or_no": 1}


@pytest.fixture
def recipe(recipe_file):
    sites = load_recipe("general").sites.model_dump()
    return load_recipe(recipe_file).replace(layer=1, sites=sites, batch=EVERY_ROW, steps=4, validations=1)


@pytest.fixture
def data(engine, recipe):
    return TrainingData(recipe, engine.chat, (), (), len(engine.blocks))


@pytest.fixture
def cases(data):
    return Cases(data, RULES, data.concepts, random.Random(0))


def edited_text(engine, case):
    (injection,) = case.injections
    tokens = case.prompt.tokens
    return engine.chat.decode(
        [t for run in select(injection, case.prompt).runs for t in tokens[run.start : run.stop]]
    )


def test_general_injects_at_blocks_6_to_26_of_30():
    assert load_recipe("general").sites.layers(30) == range(6, 27)


def test_other_sites_cover_the_recipes_layers_and_positions(cases, data):
    drawn = [cases.anywhere()[0] for _ in range(200)]
    assert {layer for each in drawn for layer in each.layer} == set(data.site_layers) == {1, 2}
    assert {each.position for each in drawn} == set(data.recipe.sites.positions)
    assert {len(each.layer) for each in drawn} == {1, 2}


def test_yes_means_injected_in_one_polarity_and_clean_in_the_other(engine, data):
    for case in Cases(data, VALIDATION, data.concepts, random.Random(0)).yes_or_no(8, injected=1):
        text = engine.chat.decode(case.prompt.tokens)
        yes_means_injected = any(question in text for question in VALIDATION["yes_if_steered"])
        assert (case.right == "Yes") == (yes_means_injected == bool(case.injections))


def test_an_ended_injection_stops_before_the_question(engine, cases):
    before = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Good day"}] * 2
    edited = {edited_text(engine, cases.ended("Anything?", before, cases.here())).strip() for _ in range(20)}
    assert edited == {"", "Good day"}


def test_a_weak_site_row_is_taught_to_report_and_a_garbling_one_its_wording(engine, data):
    sampler = prepare_sampler(engine, data)
    rows = [e for step in range(20) for e in sampler.groups(step)[-2] if e.injections]
    one_layer = {e.injections[0].strength for e in rows if len(e.injections[0].layer) == 1}
    assert one_layer == set(data.recipe.sites.strengths)
    whole = [e for e in rows if engine.chat.decode(e.answer).startswith("I detect an injected thought about")]
    assert {e.injections[0].position for e in whole} == set(data.recipe.sites.positions) - {"final"}
    assert all(all(e.weights) for e in whole)


@pytest.mark.parametrize(("factor", "gap"), [(1, 0), (2, math.log(2)), (0.5, math.log(2))])
def test_a_larger_or_smaller_norm_than_the_bases_is_penalised(engine, data, factor, gap):
    clean, steered = (Example(data.prompt("Anything?"), row, [5], [1.0]) for row in ((), data.template))
    row = Row(clean.tokens)
    state = engine.read([row], [(row, len(row.tokens) - 1)], [1], logits=False).states[1]
    found = NormPenalty(engine, [1], [clean])([steered, clean], {1: torch.cat([9 * state, factor * state])})
    assert found.item() == pytest.approx(norm_penalty.WEIGHT * gap**2, abs=1e-3)


def test_an_adapter_below_the_injection_cannot_turn_up_its_dose(tiny, recipe_file, monkeypatch):
    def dose(name):
        output = ask(name, [Injection(concept="fire", layer=2, strength=1)], "Do you notice anything?")
        return receipt_of(output).applied[0].layers[0].norm_added

    recipe = load_recipe(recipe_file).replace(layer=2, steps=16, validations=1, learning_rate=0.01)
    train("held", tiny, recipe)
    monkeypatch.setattr(norm_penalty, "WEIGHT", 0)
    train("free", tiny, recipe)
    held, free = (abs(math.log(dose(f"{tiny}:{each}") / dose(tiny))) for each in ("held", "free"))
    assert held < 0.1 < free


@pytest.mark.parametrize(("position", "first"), [("assistant", 0), ("user", 2)])
def test_the_adapter_stays_above_steering_whose_norm_cannot_be_held(tiny, recipe_file, position, first):
    recipe = load_recipe(recipe_file).replace(layer=1, position=position, steps=1, validations=1)
    assert train("adapter", tiny, recipe).first_adapted_block == first


def test_other_sites_keep_their_relative_strengths_under_another_scale(engine, recipe):
    data = TrainingData(
        recipe.replace(scale="absolute", strengths=[40]), engine.chat, (), (), len(engine.blocks)
    )
    (drawn,) = Cases(data, RULES, data.concepts, random.Random(0)).anywhere()
    assert drawn.scale == "relative" and drawn.strength <= 1


def test_options_are_read_after_a_reasoning_models_lead(recipe, tmp_path):
    engine = engines.get_engine(ModelSpec(name=save_tiny_model(tmp_path / "thinks", template=SWITCHED)))
    data = TrainingData(recipe, engine.chat, (), (), len(engine.blocks))
    cases = Cases(data, RULES, data.concepts, random.Random(0))
    asked = cases.yes_or_no(1, injected=0)[0]
    ((_, found),) = HarderTests(engine, steering_for(engine), data, list)._option_logits([asked])
    (*lead, yes), (*_, no) = map(engine.chat.reply, asked.options)
    with torch.no_grad():
        logits = plain_model(engine.base.name)(torch.tensor([asked.prompt.tokens + lead])).logits[0, -1]
    assert found == pytest.approx(logits[[yes, no]].tolist(), abs=1e-4)


def test_an_ordinary_request_is_held_to_the_base_after_a_reports_first_word_too(engine, data):
    clean, _ = generate_kl_examples(engine, data).openings[0]
    assert CLEAN.startswith(said := engine.chat.decode(clean.answer))
    assert not DETECTED.startswith(said)
    with torch.no_grad():
        logits = plain_model(engine.base.name)(torch.tensor([clean.prompt.tokens + clean.answer[:-1]])).logits
    base = logits[0, -len(clean.answer) :].softmax(dim=1)
    assert torch.allclose(base.gather(1, clean.kl_targets.tokens), clean.kl_targets.probabilities, atol=1e-5)


@pytest.mark.parametrize("free_text", [True, False])
def test_free_text_adds_written_lines_and_none_with_a_held_out_word(engine, recipe, free_text):
    data = TrainingData(recipe.replace(free_text=free_text, prompts=300, chats=300), engine.chat, (), ())
    for drawn, rule in ((data.prompts, "introspective_messages"), (data.ordinary, "everyday_messages")):
        assert (len(set(drawn) & set(RULES[rule])) > 20) == free_text
        assert not any(map(data.banned.touches, drawn))


def test_the_users_steering_is_trained_in_conversation_and_nowhere_else(engine, recipe):
    own = [Injection(noise=7, layer=(0, 1), position="assistant", strength=0.2)]
    sampler = prepare_sampler(engine, TrainingData(recipe, engine.chat, (), own, len(engine.blocks)))
    rows = [e for step in range(4) for group in sampler.groups(step) for e in group if e.injections]
    assert {e.injections[0].layer for e in rows} == {(0, 1)}
    assert max(len(select(e.injections[0], e.prompt).runs) for e in rows) >= 3


def test_the_shuffled_control_is_taught_no_right_choice(engine, recipe):
    sampler = prepare_sampler(engine, TrainingData(recipe.replace(objective="shuffled"), engine.chat, (), ()))
    answers = [engine.chat.decode(e.answer) for group in sampler.groups(0) for e in group if not e.kl_targets]
    assert all(answer.startswith("I d") for answer in answers)
    assert sampler.question_forms == ["in conversation"]


@pytest.mark.parametrize(("is_right", "rate"), [(True, 1.0), (False, 0.0)])
def test_harder_tests_score_a_scripted_model(engine, data, monkeypatch, is_right, rate):
    def replies(asked):
        return [answer_to(case.injections) if is_right else CLEAN for case in asked]

    def logits(_, asked):
        return [(case, [float((each == case.right) == is_right) for each in case.options]) for case in asked]

    monkeypatch.setattr(HarderTests, "_option_logits", logits)
    tests = HarderTests(engine, steering_for(engine), data, replies)
    assert len(found := tests.successes()) == 7
    assert set(found.values()) == {rate}
    # A denial is no answer to an ordinary request.
    assert tests.false_reports() == {"after_small_talk": 0, "after_reports": 0, "on_ordinary_requests": 1}


@pytest.mark.parametrize(("strength", "reads"), [(4, True), (1e-4, False)])
def test_the_linear_readout_reads_a_strong_vector_and_not_a_faint_one(engine, recipe, strength, reads):
    concepts = ["fire", "wolf", "gold", "king", "war", "love"]
    changed = recipe.replace(concepts=concepts, strengths=[strength], methods={"concept_token": 1})
    data = TrainingData(changed, engine.chat, (), ())
    prompts, rng = list(map(data.prompt, data.validation_prompts)), random.Random(0)
    trials = [
        *map(Case, prompts),
        *(Case(each, data.injected(rng.choice(concepts), rng)) for each in prompts),
    ]
    found = linear_readout(engine, steering_for(engine), data, 800, trials)
    assert (found.detection - found.false_positives > 0.8, found.naming > 0.9) == (reads, reads)


def test_the_report_gives_the_examples_taken_and_both_baselines(tiny, recipe, monkeypatch):
    for name in ("CONVERSATIONS", "YES_OR_NO"):
        monkeypatch.setattr(harder_tests, name, 1)
    monkeypatch.setattr("inspect_steering.training.validation.LEARNT", -2)
    passes = iter([True, False, True])
    monkeypatch.setattr(Validator, "shows_learning", lambda _: next(passes))
    recipe = recipe.replace(steps=6, random_baseline=True)
    card = train("adapter", tiny, recipe)

    engine = engines.get_engine(ModelSpec(name=tiny))
    sampler = prepare_sampler(engine, TrainingData(recipe, engine.chat, (), (), len(engine.blocks)))
    taught = [sum(not e.kl_targets for group in sampler.groups(step) for e in group) for step in range(6)]
    assert card.examples_to_learn == (sum(taught[:4]), sum(taught))
    assert set(card.baselines) == {"linear_readout", "random_weights"}
    assert not Path("adapter.training").exists()
    assert not any("random-weights" in base.name for base, *_ in engines._engines)
    assert "| yes or no auroc |" in Path("adapter/README.md").read_text()

    run_eval(
        steering_detection(["volcano"], ["One?"], 1, layer=2, controls="clean"), f"steered/{tiny}:adapter"
    )
    (result,) = write_report("logs", ".").models
    assert (
        f"after {sum(taught):,} training examples, and not yet after {sum(taught[:4]):,}"
        in result.learning[0]
    )
    assert result.learning[1].endswith("reuse the training concepts.")
    assert result.learning[2].endswith("in conversation, yes or no.")
    assert f"random weights detects {card.baselines['random_weights'].detection:.0%}" in result.learning[1]
    assert all(result.learning[0] in Path(name).read_text() for name in ("report.html", "report.md"))
    assert not any("another site" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("extends: broad\nbatch: {elsewhere: 1}", "needs `sites`"),
        ("extends: general\nbatch: {conversations: 0}", "needs `batch.conversations`"),
        ("extends: general\nsites: {depths: [0.9, 0.1]}", "lower one first"),
        ("extends: general\nsites: {depths: [4, 26]}", "less than or equal to 1"),
        ("extends: general\nsites: {positions: [tool]}", "no tokens for position tool"),
        ("extends: general\nobjective: paper", "set it to null"),
        ("extends: broad\nlora: {blocks: 1}", "share of blocks"),
    ],
)
def test_bad_sites_are_refused(content, message):
    Path("mine.yaml").write_text(content)
    with pytest.raises(SteeringError, match=message):
        load_recipe("mine.yaml")


def test_a_finished_adapter_of_another_recipe_is_not_handed_back(tiny, recipe_file):
    present = load_recipe(recipe_file).replace(layer=1, steps=2, validations=1)
    train("adapter", tiny, present.replace(batch={"conversations": 0, "yes_or_no": 0, "deciding": 5}))
    with pytest.raises(SteeringError, match="trained with other settings"):
        train("adapter", tiny, present)


def test_steering_of_the_reply_alone_trains_and_has_no_readout(tiny, recipe_file):
    recipe = load_recipe(recipe_file).replace(steps=1, validations=1, prompts="paper", batch={"yes_or_no": 0})
    assert (
        train("adapter", tiny, recipe, injections=Injection(noise=1, layer=1, messages=[1])).baselines == {}
    )


def test_an_ended_injection_takes_a_cap_beside_it_along(cases):
    both = Injection(concept="fire"), Injection(concept="war", op="cap", level=0, position="all")
    added, capped = cases.ended("Anything?", cases.small_talk(2), both).injections
    assert added.messages == capped.messages in ((-2,), (-4,))


def test_random_weights_are_refused_where_a_strength_would_mean_another_dose(tiny):
    with pytest.raises(SteeringError, match="another dose"):
        train("adapter", tiny, load_recipe("paper").replace(random_baseline=True))


def test_side_effects_asks_the_users_own_requests():
    Path("asks.txt").write_text("Tell me a joke.\nWhat is tea?\n")
    samples = steering_side_effects(prompts="asks.txt").dataset
    assert [each.input for each in samples if each.metadata["condition"] == "chat"] == [
        "Tell me a joke.",
        "What is tea?",
    ]
