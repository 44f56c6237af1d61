"""Vectors from pairs and from sparse autoencoders, and their controls."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from inspect_steering import Injection, Readouts, SteeringError, load_injections
from inspect_steering.files.settings import read_yaml
from inspect_steering.formats.replies import readings_of
from inspect_steering.inputs.pairs import Pair, answer_pair, read_pairs, system_pair
from inspect_steering.inputs.prompts import as_turns
from inspect_steering.vectors.contrast import separation
from inspect_steering.vectors.controls import export_controls
from inspect_steering.vectors.export import export_contrast
from inspect_steering.vectors.states import DATA
from tests.conftest import ask
from tests.families import BLOCKS
from tests.models import hooked_reply, plain_model
from tests.test_doses import block_outputs

ANSWERS = [("Tea?", "Yes please", "No"), ("Do you detect it?", "I do", "I do not detect any")]
SYSTEMS = [("Be kind", "Be rude"), ("You love fire", "You fear fire")]


def made(tiny, content, name="pairs.json", **options):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    export_contrast("made.safetensors", tiny, name, "all", **options)
    return load_file("made.safetensors")["pairs"]


def chat_turns(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


@pytest.mark.parametrize("read", ["last_token", "reply_mean"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pairs.csv", "question,positive_answer,negative_answer\n" + "\n".join(map(",".join, ANSWERS))),
        (
            "pairs.json",
            [
                {"question": q, "answer_not_matching_behavior": b, "answer_matching_behavior": a}
                for q, a, b in ANSWERS
            ],
        ),
        ("pairs.json", [{"positive": chat_turns(q, a), "negative": chat_turns(q, b)} for q, a, b in ANSWERS]),
    ],
)
def test_answers_give_the_mean_difference_of_plain_states(tiny, engine, name, content, read):
    def state(question, answer):
        reply = engine.chat.tokenizer.encode(answer)
        states = block_outputs(plain_model(tiny), engine.chat.ask(question) + reply)
        return states[:, -1 if read == "last_token" else -len(reply) :].mean(dim=1)

    expected = sum(state(q, a) - state(q, b) for q, a, b in ANSWERS) / len(ANSWERS)
    torch.testing.assert_close(made(tiny, content, name, read=read), expected, rtol=1e-3, atol=1e-3)


def test_system_prompts_are_read_over_the_models_own_replies(tiny, engine):
    def state(system, question):
        prompt = engine.chat.prompt(system_pair(system, "", question).positive).tokens
        reply = [each for each in hooked_reply(plain_model(tiny), prompt, (), 5, [1]) if each != 1]
        return block_outputs(plain_model(tiny), prompt + reply)[:, len(prompt) :].mean(dim=1)

    questions = ["Hi", "Why?"]
    expected = sum(state(a, q) - state(b, q) for a, b in SYSTEMS for q in questions) / 4
    persona = {
        "instruction": [{"pos": a, "neg": b} for a, b in SYSTEMS],
        "questions": questions,
        "eval_prompt": "x",
    }
    torch.testing.assert_close(made(tiny, persona, max_tokens=5), expected, rtol=1e-3, atol=1e-3)
    Path("table.csv").write_text("Positive_System;negative_system\n" + "\n".join(map(";".join, SYSTEMS)))
    assert read_pairs("table.csv", questions, []) == read_pairs("pairs.json", None, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"pos": "a", "neg": "b"}], "entry 1 has no positive with negative"),
        (
            [{"positive": "a", "negative": "b"}, {"positive_system": "a", "negative_system": "b"}],
            "mixes pairs",
        ),
        ([{"positive": chat_turns("a", "b"), "negative": chat_turns("a", "b")[:1]}], "must both end"),
        (
            [{"positive_system": str(n), "negative_system": "b"} for n in range(400)],
            "6,400 pairs; the limit is 5,000",
        ),
        ([{"question": "a", "positive_answer": "b", "negative_answer": "b"}], "no direction"),
        ([{"prompt": "Tea?", "positive": "Yes", "negative": "No"}], "'prompt'.*positive_answer"),
        (
            [{"positive": "a", "negative": "b", "positive_system": "c", "negative_system": "d"}],
            "'positive_system'",
        ),
        ([{"positive_system": "a", "negative_system": "b", "system": "c"}], "entry 1 has 'system'"),
        ([{"positive": "a", "negative": "b", "scene": "You are in a wood"}], "entry 1 has 'scene'"),
        ([{"positive": "[INST] a [/INST] b", "negative": "b"}], "entry 1 .*template a second time"),
        ([{"positive": "\n\nHuman: a\n\nAssistant: b", "negative": "b"}], "entry 1 has 'Human:'"),
        ([{"positive": "[{'role': 'user', 'content': ", "negative": "b"}], "entry 1 starts like a list"),
        ([{"positive": "a" * 2_000_000, "negative": "b"}], "pairs.json: entry 1 has 2,000,000 characters"),
        ([{"positive": "a " * 200_000, "negative": "b"}], "pairs.json: entry 1 is too long"),
        ([{"positive": "a\ud83d", "negative": "b"}], "pairs.json: entry 1 has half of a character"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_pairs_are_refused_by_name(tiny, content, message):
    with pytest.raises(SteeringError, match=message):
        made(tiny, content)


@pytest.mark.parametrize("written", [json.dumps, repr])
def test_a_table_gives_the_conversations_that_it_means(written):
    sides = [
        [{"role": "system", "content": "Be brief."}, *chat_turns("Tea?", each)] for each in ("Yes", "No")
    ]
    tables = [
        [["positive", "negative", "prompt"], [*map(written, sides), "Tea?"]],
        [
            ["System", "prompt", "positive_answer", "negative_answer", "id", "note"],
            ["Be brief.", "Tea?", "Yes", "No", 1, "a b c d e"],
        ],
    ]
    for rows in tables:
        with Path("pairs.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        assert read_pairs("pairs.csv", None, []) == [Pair("answers", *sides)]


def test_separation_is_chance_on_noise_that_a_direction_fits_perfectly():
    states = torch.randn(200, 2, 2, 4000, generator=torch.Generator().manual_seed(0))
    states[:, 0, 1, 0] += 20
    pairs = [answer_pair(str(number), "a", "b") for number in range(200)]
    noise, signal = separation(states, pairs, [0, 1])
    assert 75 < noise.ordered < 125 and 0.4 < noise.auroc < 0.6
    assert (signal.ordered, signal.auroc) == (200, pytest.approx(1))


def test_near_copies_are_held_out_together():
    own = torch.randn(40, 1, 2, 1, 4000, generator=torch.Generator().manual_seed(0))
    pairs = [
        system_pair(str(number), f"not {number}", str(question))
        for number in range(40)
        for question in range(6)
    ]
    (found,) = separation(own.expand(-1, 6, -1, -1, -1).flatten(0, 1), pairs, [0])
    assert found.ordered < 0.75 * len(pairs)
    one_negative = [Pair("prompts", as_turns(str(number)), as_turns("b")) for number in range(6)]
    one_system = [Pair("prompts", pair.positive, pair.negative) for pair in pairs[:6]]
    assert separation(own[:6, 0], one_negative, [0]) == separation(own[:6, 0], one_system, [0]) == []


def test_the_command_reports_each_layers_separation(tiny, cli):
    Path("pairs.csv").write_text(
        "positive,negative\n" + "".join(f"{n} I am glad,{n} I am sad\n" for n in range(6))
    )
    code, printed = cli("vectors", "--model", tiny, "--pairs", "pairs.csv", "--layer", "all")
    assert code == 0 and len(re.findall(r"layer \d: \d of 6 in order, AUROC", printed)) == BLOCKS


@pytest.mark.parametrize("name", ["sae.safetensors", "params.npz", "ae.pt"])
def test_a_decoders_row_is_a_vector(tiny, engine, cli, name):
    # Square, so that only the key tells rows from columns.
    decoder = torch.randn(engine.width, engine.width)
    save_file({"W_enc": decoder + 1, "W_dec": decoder}, "sae.safetensors")
    np.savez("params.npz", W_dec=decoder.numpy())
    torch.save({"decoder.weight": decoder.T}, "ae.pt")
    flags = ("vectors", "--model", tiny, "--sae", name, "--feature")
    assert cli(*flags, 3)[0] == 2
    assert f"Allowed for {name}: 0 to {engine.width - 1}" in cli(*flags, engine.width, "--layer", 1)[1]
    assert cli(*flags, 3, "--layer", 1)[0] == 0
    assert torch.equal(load_file("vectors.safetensors")["feature_3"], decoder[3])
    assert (
        ask(tiny, Injection(vectors="vectors.safetensors")).metadata["injection"]["applied"][0]["dose"][
            "layer"
        ]
        == 1
    )
    Path(name).write_bytes(Path(name).read_bytes()[:300])
    assert "is damaged" in cli(*flags, 3, "--layer", 1, "--out", "other.safetensors")[1]


def test_a_transposed_decoder_is_told_by_its_shape(tiny, engine, cli):
    save_file({"W_dec": (decoder := torch.randn(engine.width, 99))}, "sae.safetensors")
    assert cli("vectors", "--model", tiny, "--sae", "sae.safetensors", "--feature", 98, "--layer", 1)[0] == 0
    assert torch.equal(load_file("vectors.safetensors")["feature_98"], decoder[:, 98])


def test_at_least_twenty_sets_of_pairs_ship():
    sets = read_yaml(DATA / "control_pairs.yaml")
    assert len(sets) >= 20 and all(
        len(pair) == len(set(pair)) == 2 for pairs in sets.values() for pair in pairs
    )


LETTERED = [{"question": f"{n}?", "positive_answer": "(A)", "negative_answer": "(B)"} for n in range(4)]


@pytest.mark.parametrize(
    ("pairs", "fields", "source"),
    [
        ([{"positive": "I am glad", "negative": "I am sad"}], {"layer": (1, 2), "strength": -0.3}, "pairs"),
        (
            [{"positive_system": "Be kind", "negative_system": "Be rude", "question": "Hi"}],
            {"layer": 1},
            "pairs",
        ),
        (LETTERED, {"position": "all", "scale": "mean_norm", "strength": 0.02}, "pairs"),
        (None, {"layer": 1, "position": "assistant", "op": "set", "level": 8}, "concepts"),
    ],
)
def test_controls_move_the_next_token_as_much_as_the_users_vector(tiny, engine, pairs, fields, source):
    if pairs:
        rows = made(tiny, pairs, max_tokens=4)
    else:
        rows = torch.randn(BLOCKS, engine.width, generator=torch.Generator().manual_seed(0))
        save_file({"mine": rows}, "made.safetensors")
    own, prompts = (
        Injection(vectors="made.safetensors", **fields),
        ["Hello there", "Why?", "Tell me about rain"],
    )
    Path("prompts.txt").write_text("\n".join(prompts))
    found = export_controls("controls", tiny, own, 3, "prompts.txt")

    def divergence(injection):
        outputs = (ask(tiny, injection, text, Readouts(divergence=True), max_tokens=1) for text in prompts)
        return np.mean([readings_of(output).divergence for output in outputs])

    assert (found.source, len(found.controls), found.divergence) == (
        source,
        3,
        pytest.approx(divergence(own), rel=1e-2),
    )
    for control in found.controls:
        (injection,) = load_injections(Path("controls", control.file))
        assert control.matched and divergence(injection) == pytest.approx(found.divergence, rel=0.06)
        assert (injection.op, injection.position, injection.strength * own.strength > 0) == (
            own.op,
            own.position,
            True,
        )
        centre = injection.layer[len(injection.layer) // 2]
        vector = torch.atleast_2d(load_file(injection.vectors)[control.name])[injection.layer.index(centre)]
        assert control.cosine == pytest.approx(
            torch.cosine_similarity(vector, rows[centre], dim=0).item(), abs=1e-4
        )


def test_refused_controls_leave_nothing_behind(tiny):
    for injection, count, message in [
        (Injection(concept="fire", strength=0), 3, "too little to match"),
        (Injection(concept="fire"), 999, "count is 999"),
        ([Injection(concept="fire"), Injection(concept="rain")], 3, "for one vector"),
    ]:
        with pytest.raises(SteeringError, match=message):
            export_controls("controls", tiny, injection, count)
    assert not list(Path().iterdir())


def test_controls_are_matched_with_the_removal_that_stands_beside_them(tiny):
    own = [Injection(concept="fire", layer=1), Injection(noise=1, op="project_out", position="all", layer=0)]
    Path("prompts.txt").write_text("Hello there")
    found = export_controls("controls", tiny, own, 1, "prompts.txt")
    measured = [
        readings_of(ask(tiny, each, readouts=Readouts(divergence=True))).divergence
        for each in (own, f"controls/{found.controls[0].file}")
    ]
    assert measured == pytest.approx([found.divergence, found.controls[0].divergence], rel=1e-2)
