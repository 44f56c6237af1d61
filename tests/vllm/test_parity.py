"""One server answers all of these, since each start takes half a minute."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from inspect_steering import Injection, ModelSpec, Readouts, load_model
from inspect_steering.audit import experiment, sweep
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine, release_engines
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.engine.vllm import runs
from inspect_steering.evals.damage.trials import easy_questions
from inspect_steering.formats.protocol import Probe
from inspect_steering.formats.replies import readings_of, receipt_of
from inspect_steering.report import trials_frame
from inspect_steering.vectors.export import export_concepts
from tests.models import plain_model, save_random_adapter
from tests.parity import assert_parity, request_for
from tests.templates import ALWAYS_THINKS
from tests.test_experiment import TASK
from tests.vllm.comparing import (
    EVERY_LINEAR,
    VLLM,
    ask_all,
    assert_engines_agree,
    assert_same,
    logprobs,
    mixed_calls,
    save_model,
)

pytestmark = pytest.mark.vllm

# Prompts are read in pieces, and the cache holds so few rows that some are put back and read again.
TIGHT = VLLM | {"max_num_batched_tokens": 300, "kv_cache_memory_bytes": 2**22, "max_model_len": 1000}
# Longer than a block of vLLM's prefix cache.
LONG = "Tell me about the fire and the rain. " * 25
EARLY = Injection(noise=1, layer=0, position="prompt", strength=2)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A base, and its name with each of two adapters."""
    folder = tmp_path_factory.mktemp("models")
    base = save_model(folder / "base")
    yield (
        base,
        *(f"{base}:{save_random_adapter(base, folder / str(seed), seed, **EVERY_LINEAR)}" for seed in (0, 1)),
    )
    release_engines(base)


def test_hundreds_of_rows_at_once_each_get_their_own_steering(models):
    calls = [
        (models[0], "Hi", [Injection(noise=seed, layer=1, position="persistent")], None)
        for seed in range(300)
    ]
    outputs = assert_engines_agree(
        calls, VLLM | {"max_model_len": 100, "kv_cache_memory_bytes": 2**28}, max_tokens=3
    )
    assert len({each.completion for each in outputs}) > 30


def test_replies_receipts_and_readouts_are_the_embedded_engines(models):
    outputs = assert_engines_agree(mixed_calls(*models), TIGHT)
    assert len({output.completion for output in outputs}) > len(outputs) / 3
    assert_engines_agree([(models[1], "Hi", row, Readouts(drift=True)) for row in ((), EARLY)], TIGHT)


@pytest.mark.parametrize("steering", [(), EARLY, Injection(noise=2, layer=1, position="assistant")])
def test_a_probe_reads_what_it_does_on_the_embedded_engine(models, steering):
    save_file({"direction": torch.randn(128)}, "d.safetensors")
    probe, found = Probe.of("d.safetensors", 2), []
    for options in (TIGHT, {}):
        prompt = load_model(models[0], **options).probe(LONG, "d.safetensors", 2, steering)
        (reply,) = ask_all([(models[0], "Hi", steering, Readouts(probes=(probe,)))], options)
        found.append(prompt.scores + readings_of(reply).projections[probe.key].scores)
        assert len(found[-1]) == len(prompt.tokens) + reply.usage.output_tokens
    assert found[0] == pytest.approx(found[1], abs=2e-3)


def test_rows_that_are_put_back_keep_their_edits(models):
    rows = [(), EARLY, Injection(noise=2, layer=1, position="all"), Injection(noise=3, layer=2)]
    calls = [(models[0], f"{number} {LONG}", rows[number % 4], None) for number in range(12)]
    assert_engines_agree(calls, TIGHT, max_tokens=140)


def test_no_row_reads_anothers_steered_or_adapted_state(models):
    text = f"First. {LONG}"
    found = [
        logprobs(assert_engines_agree([(name, text, row, None)], TIGHT)[0])
        for name in (*models[::-1], models[1])
        for row in (EARLY, (), EARLY, ())
    ]
    assert len({round(each[0], 2) for each in found}) == 2 * len(models)


def test_a_clean_turn_does_not_read_the_steered_reply_before_it(models):
    """The prompt's last token and the reply fill a block of the cache, which the next turn would match."""
    engine = get_engine(ModelSpec(name=models[0], **TIGHT))
    first = request_for(
        engine, f"Second. {LONG}", [Injection(noise=1, layer=0, position="persistent")], max_tokens=150
    )
    (steered,) = generate(engine, [first])
    assert len(steered.tokens) > 128
    later = Request(steered.row.tokens, decoding=Decoding(max_tokens=2, logprobs=True))
    assert_parity(engine, plain_model(models[0]), [later])


def test_an_edit_that_the_workers_did_not_make_is_an_error(models, monkeypatch):
    submission = runs.VllmRun.submission

    def without_edits(run):
        given = submission(run)
        return given._replace(order=replace(given.order, edits=()))

    monkeypatch.setattr(runs.VllmRun, "submission", without_edits)
    steered, clean = ask_all([(models[0], "Hi", row, None) for row in (EARLY, ())], TIGHT)
    assert "layer 0 did not fire" in str(steered)
    assert clean.completion


def test_a_call_that_cannot_run_fails_alone(models):
    calls = [(models[0], "Hi", Injection(noise=1, layer=0, scale="absolute", strength=1e39), None)]
    calls += [(models[0], LONG * 10, (), None), (models[0], "Hi", EARLY, None)]
    broken, long, usual = ask_all(calls, TIGHT)
    assert "not finite" in str(broken)
    assert long.stop_reason == "model_length"
    assert "temperature must be" in str(*ask_all(calls[2:], TIGHT, temperature=2.5))
    assert [usual.completion] == [each.completion for each in ask_all(calls[2:])]
    assert_engines_agree(mixed_calls(models[0]), TIGHT)


def test_replies_end_where_they_should(models):
    (whole,) = ask_all([(models[0], LONG, EARLY, None)], max_tokens=30)
    stop = next(each for each in whole.completion.split()[2:] if each.isascii())
    persistent = Injection(noise=1, layer=3, position="persistent", strength=0.001)
    (cut,) = assert_engines_agree(
        [(models[0], LONG, [EARLY, persistent], None)], TIGHT, max_tokens=30, stop_seqs=[stop]
    )
    assert (cut.stop_reason, cut.usage.output_tokens < 30) == ("stop", True)
    engine = get_engine(ModelSpec(name=models[0], **TIGHT))
    (full,) = generate(engine, [Request([5] * (engine.context - 1), decoding=Decoding(max_tokens=50))])
    assert (full.ended, len(full.tokens)) == ("model_length", 2)


def test_a_seed_repeats_its_draws_and_no_seed_does_not(models):
    def drawn(**config):
        outputs = ask_all([(models[0], "Hi", EARLY, None)] * 3, TIGHT, temperature=1, max_tokens=12, **config)
        return {output.completion for output in outputs}

    assert (len(drawn()), len(drawn(seed=1) | drawn(seed=1)), len(drawn(seed=1) | drawn(seed=2))) == (3, 1, 2)
    greedy = {output.completion for output in ask_all([(models[0], "Hi", EARLY, None)], max_tokens=12)}
    assert drawn(top_k=1) == drawn(top_p=0) == greedy


def test_reasoning_is_steered_as_it_is_written(models):
    template = {"chat_template": ALWAYS_THINKS}
    calls = [(models[0], "Hi", Injection(noise=1, layer=1, position="reasoning"), None)]
    (ours,), (theirs,) = ask_all(calls, TIGHT | template), ask_all(calls, template)
    assert_same(ours, theirs)
    assert len(receipt_of(ours).applied[0].layers[0].token_indices) >= 4


def test_a_cancelled_reply_leaves_the_others_alone(models):
    engine = get_engine(ModelSpec(name=models[0], **TIGHT))
    scheduler = engine.scheduler(keeps_prefixes=True)
    gone, kept = (Reply(request_for(engine, "Hi", [EARLY])) for _ in range(2))
    for reply in (gone, kept):
        scheduler.add(reply)
    scheduler.step()
    scheduler.cancel(gone)
    while scheduler.is_busy:
        scheduler.step()
    assert (len(gone.tokens), kept.tokens) == (1, generate(engine, [kept.request])[0].tokens)


def test_an_adapter_that_vllm_would_skip_is_refused(models):
    shutil.copytree(models[1].partition(":")[2], "moved")
    weights = load_file("moved/adapter_model.safetensors")
    # The embedded engine finds modules under a wrapper's prefix too.
    moved = {
        key.replace("model.layers", "model.language_model.layers"): each for key, each in weights.items()
    }
    save_file(moved, "moved/adapter_model.safetensors")
    (refused,) = ask_all([(f"{models[0]}:moved", "Hi", (), None)], TIGHT)
    assert "no place for 28 of its weights" in str(refused)
    assert_engines_agree([(name, "Hi", (), None) for name in models], TIGHT)


def test_concept_vectors_are_the_same_on_both(models):
    for name, options in (("ours", TIGHT), ("theirs", {})):
        export_concepts(f"{name}.safetensors", ModelSpec(name=models[0], **options), ["fire", "rain"], "all")
    torch.testing.assert_close(
        load_file("ours.safetensors"), load_file("theirs.safetensors"), rtol=1e-3, atol=1e-3
    )


def test_an_experiment_and_a_sweep_give_the_same_trials(models, short_replies, monkeypatch):
    monkeypatch.setattr("inspect_steering.evals.damage.trials.easy_questions", lambda: easy_questions()[:2])
    monkeypatch.setattr("inspect_steering.evals.damage.trials.CHATS", 2)
    Path("own.py").write_text(TASK)
    quick = {"trials": 1, "answer_tokens": 2, "controls": 1, "multiples": [1], "task_args": {"samples": 2}}
    found = []
    for name, options in (("ours", TIGHT), ("theirs", {})):
        steering = Injection(concept="fire", layer=1, position="assistant")
        done = experiment(
            f"{name}/own", "own.py", steering, ModelSpec(name=models[0], **options), **quick
        ).experiment
        sweep(f"{name}/grid", models[:2], [1], strengths=[1], concepts=["fire"], trials=2, model_args=options)
        trials = pd.concat([trials_frame(f"{name}/own/logs/checks"), trials_frame(f"{name}/grid/logs")])
        found.append(
            (done.finding, sorted(trials[["model", "task", "id", "status", "reply"]].values.tolist()))
        )
    assert found[0] == found[1]
    assert {status for *_, status, _ in found[0][1]} == {"scored"}
