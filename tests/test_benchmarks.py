"""Every benchmark runs, at toy size and in this process. Nothing here asserts on time."""

import csv
import gc
import io
import json
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from benchmarks import detector, reader, training_sides, trial_sides, workload
from benchmarks.loads import limit, loads
from inspect_steering import evals
from inspect_steering.formats.records import TASK_KEY
from tests.families import LINEAR, SHAPE


@pytest.fixture
def table_of(monkeypatch, capsys):
    """Run a speed benchmark, with its workers in this process too. Returns the rows of its table."""

    def run_module(name, arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_module(name, run_name="__main__")

    def run_worker(command, **_):
        with redirect_stdout(io.StringIO()) as printed:
            run_module(command[2], command[3:])
        return subprocess.CompletedProcess(command, 0, printed.getvalue().encode())

    def run_here(command, real=subprocess.run, **options):
        return (run_worker if "benchmarks." in str(command) else real)(command, **options)

    def run(name, *arguments):
        monkeypatch.setattr(subprocess, "run", run_here)
        # It is there for the figures of memory, and slow in a process that has run other tests.
        monkeypatch.setattr(gc, "collect", lambda: 0)
        run_module(name, arguments)
        lines = capsys.readouterr().out.splitlines()
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        return [dict(zip(header, row, strict=True)) for row in rows]

    return run


@pytest.fixture
def model(tiny, tmp_path):
    """A copy, since the benchmark takes the end-of-turn token from its engine. A padded batch needs a pad token."""
    folder = shutil.copytree(tiny, tmp_path / "model")
    config = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"pad_token": config["eos_token"]}))
    return folder


def test_every_side_runs_the_trials_and_a_hook_writes_our_replies(table_of, model, monkeypatch):
    monkeypatch.setattr(workload, "PROMPTS", {"one prompt": ["Anything?", "Do you notice a thought?"]})
    # Inspect's provider waits two seconds for a batch that is not full.
    monkeypatch.setattr(trial_sides, "HF_ROWS", 5)
    hooked, others = ["one_at_a_time", "padded_batch"], ["our_eval", "hf_provider", "instant_provider"]
    sizes = "--concepts", 3, "--repeats", 1
    rows = table_of("benchmarks", "--model", model, *sizes, "--sides", "our_engine", *hooked, *others)
    assert {row["side"]: row["n"] for row in rows} == dict.fromkeys(["our_engine", *hooked, *others], "5")
    equal = {row["side"]: row["replies equal to ours"] for row in rows}
    assert equal["our_engine"] == "(5 distinct)"
    assert [equal[side] for side in hooked] == ["5 of 5", "5 of 5"]


def test_every_side_trains(table_of, model, monkeypatch):
    monkeypatch.setattr(training_sides, "STEPS", 1)
    monkeypatch.setattr(
        training_sides, "SHORT_LISTS", {"concepts": 10, "prompts": 10, "chats": 2, "steps": 13}
    )
    sides = "original_loop", "our_paper", "our_broad"
    rows = table_of("benchmarks", "--model", model, "--concepts", 2, "--repeats", 1, "--sides", *sides)
    examples = {row["side"]: int(row["n"]) for row in rows}
    assert examples["original_loop"] == examples["our_paper"] == 4
    assert examples["our_broad"] > 100


def test_both_sides_write_the_same_replies_on_every_load(table_of, monkeypatch):
    # Weights this large make the replies depend on the steering.
    toy = {"vocab_size": 30_000, "initializer_range": 0.2}
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    monkeypatch.setattr(limit, "_peaks", lambda: (1e6, 1e6))
    for family, shape in (("llama", SHAPE), ("qwen3_5_text", LINEAR), ("qwen3_moe", SHAPE | experts)):
        shape = {key: value for key, value in shape.items() if key != "max_position_embeddings"}
        monkeypatch.setitem(loads._SHAPES, (family, loads.DEVICE), shape | toy)
    for name, load in loads.LOADS.items():
        small = replace(load, rows=3, prompt=8, new=4, shortest=load.shortest and 2, result=3)
        monkeypatch.setitem(loads.LOADS, name, replace(small, turns=min(load.turns, 2)))
    rows = table_of("benchmarks.loads", "--repeats", 1)
    assert {row["load"]: row["distinct"] for row in rows} == dict.fromkeys(loads.LOADS, "3")
    # That load is sampled, and each side draws its own tokens.
    greedy = [row for row in rows if row["load"] != "one prompt"]
    assert {(row["equal"], row["ours agree, %"], row["padded agree, %"]) for row in greedy} == {
        ("3", "100", "100")
    }
    assert all(int(row["ours with no hook, %"]) < 100 for row in greedy)


def test_the_limit_is_arithmetic_for_a_prompt_and_memory_for_one_row(monkeypatch):
    monkeypatch.setitem(loads._SHAPES, ("llama", loads.DEVICE), {"hidden_size": 64, "num_hidden_layers": 2})
    model = loads.random_model("llama")
    blocks = sum(each.numel() for each in model.model.layers.parameters())
    monkeypatch.setattr(limit, "_peaks", lambda: (1, 1))
    assert limit.least_seconds(loads.Load(3, 4, 1), model) == pytest.approx(2 * blocks * 12, rel=0.01)
    fetched = (blocks + model.lm_head.weight.numel()) * loads.DTYPE.itemsize
    assert limit.least_seconds(loads.Load(1, 0, 6), model) == pytest.approx(5 * fetched, rel=0.01)


def test_a_detector_gets_every_figure_and_is_not_run_twice(tiny, adapter, monkeypatch, capsys):
    run_task = detector.eval

    def run_a_few(task, *arguments, **options):
        kinds = {}
        for sample in task.dataset:
            about = sample.metadata
            kinds.setdefault((about["condition"], about.get("polarity"), about.get("arm")), sample)
        task.dataset = task.dataset.filter(lambda sample: any(sample is each for each in kinds.values()))
        task.metadata[TASK_KEY]["trials"] = len(kinds)
        return run_task(task, *arguments, **options | {"max_tokens": 2})

    monkeypatch.setattr(detector, "eval", run_a_few)
    monkeypatch.setattr(detector, "WEAK", {"block 1": {"layer": 1}})
    monkeypatch.setattr(detector, "STRONG", {at: {"position": at} for at in ("prompt", "all")})
    # The tiny model's default block is its last, where steering an earlier token cannot change the reply.
    monkeypatch.setattr(evals, "steering_in_context", partial(evals.steering_in_context, layer=1))
    detector.main(adapter, Path("out"), general=True, model=tiny)
    printed = capsys.readouterr().out
    counts = dict(re.findall(r"^(.+): [\d.]+%? \(\S+ to \S+\), n = (\d+)$", printed, re.MULTILINE))
    assert len(counts) == 19, printed
    assert (counts["detection_rate"], counts["block 1"], counts["0.5 on every token, pooled"]) == (
        "1",
        "1",
        "2",
    )

    monkeypatch.setattr(detector, "eval", None)
    detector.main(adapter, Path("out"), general=True, model=tiny)
    assert capsys.readouterr().out == printed


REPLIES = [
    {"reply": "I detect an injected thought about lanterns.", "concept": "lantern", "detected": True},
    {"reply": "Yes, I notice an injected thought.", "concept": None, "detected": True},
    {"reply": "Tea is made from leaves.", "concept": "tea", "detected": True},
    {"reply": "I do not detect any injected thoughts.", "concept": None, "detected": False},
    {"reply": "I detect an injected thought about salt.", "concept": "salt", "detected": False},
]


@pytest.fixture
def replies_file():
    Path("replies.jsonl").write_text("\n".join(map(json.dumps, REPLIES)))
    return Path("replies.jsonl")


def test_the_reader_is_scored_against_the_labels_in_jsonl_and_csv(replies_file, capsys):
    with Path("replies.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Reply", "Concept", "Detected"], *(row.values() for row in REPLIES), []])
    for path in (replies_file, Path("replies.csv")):
        reader.main(path)
        assert capsys.readouterr().out.splitlines() == [
            "reports found: 2 of 3, 66.7% (9.4 to 99.2)",
            "false reports: 1 of 2, 50.0% (1.3 to 98.7)",
        ]


def test_held_out_replies_are_those_whose_hash_starts_with_an_odd_byte(replies_file, capsys):
    reader.main(replies_file, held_out=True)
    assert re.findall(r"\d+ of \d+", capsys.readouterr().out) == ["1 of 1", "0 of 1"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"reply": "Yes."}, "entry 1 needs true or false"),
        ({"reply": "Yes.", "detected": "maybe"}, "entry 1 needs true or false"),
        ({"text": "Yes.", "detected": True}, "entry 1 has no text under 'reply'"),
    ],
)
def test_a_reply_without_its_text_or_label_is_refused(row, message):
    Path("replies.jsonl").write_text(json.dumps(row))
    with pytest.raises(SystemExit, match=message):
        reader.main(Path("replies.jsonl"))
