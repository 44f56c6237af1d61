"""Replies that come and go: continuous batching, the prefix cache, and the pool's memory."""

import asyncio
import random
import sys
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, GenerateConfig, get_model
from inspect_ai.solver import solver
from inspect_ai.util import time_limit

from inspect_steering import Injection, Readouts
from inspect_steering.engine import graphs, packed, pool, scheduler
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.paths import Paths
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.engine.scheduler import Scheduler
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.provider.batcher import batcher_for
from inspect_steering.solvers import steered_generate
from inspect_steering.vectors.steering import steering_for
from tests.conftest import ask, run_eval, run_python
from tests.models import hooked_reply, plain_model, save_tiny_model
from tests.parity import MIXED, PROMPTS, request_for

EVERYWHERE = Injection(concept="fire", layer=(0, 2), position="all", strength=0.5)
# These need no messages, so they suit prompts of bare tokens.
SPANS = [row for row in MIXED if all(each.is_span for each in row)]


@pytest.fixture
def engine(tmp_path, request):
    """One of its own, whose replies never end early."""
    engine = get_engine(
        ModelSpec(name=save_tiny_model(tmp_path / "model", getattr(request, "param", "llama")))
    )
    engine.chat.end_tokens = frozenset()
    # A GPU has no fast kernel for fp32, and would otherwise leave these tests' path.
    engine.paths = replace(engine.paths, packed=True)
    return engine


@pytest.fixture(params=["eager", "graphs"])
def replays(request, engine, monkeypatch):
    """The steps of graphs, or None without them. Here a graph is a plain run on its buffers, so a CPU can show it."""
    if request.param == "eager":
        return None
    replayed = []

    def capture(graph, held):
        def replay():
            _, starts, lengths = graph._reads.table[:, :-1].tolist()
            table, graph._reads = (
                graph._reads.table,
                replace(graph._reads, starts=starts, lengths=lengths, _pages={}),
            )
            graph._reads.table = table
            logits = graph._forward(held)
            graph._logits = getattr(graph, "_logits", logits).copy_(logits)
            replayed.append(graph)

        replay()
        graph._graph = Mock(replay=replay)
        return True

    monkeypatch.setattr(graphs.DecodeGraph, "_capture", capture)
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.cuda, "device", nullcontext)
        monkeypatch.setattr(torch.cuda, "current_stream", Mock())
    engine.paths = replace(engine.paths, graphs=True)
    return replayed


def reply_to(engine, prompt, injections=(), length=4):
    edits = steering_for(engine).all_edits(injections, Prompt(prompt))
    return Reply(Request(list(prompt), edits, Decoding(max_tokens=length)))


def finish(running, *replies):
    for reply in replies:
        running.add(reply)
    while running.is_busy:
        running.step()
    return replies


def assert_as_alone(engine, reply):
    """Its tokens are a plain hook's, and its receipt is that of a run with nothing to reuse."""
    request = reply.request
    expected = hooked_reply(
        plain_model(engine.base.name), request.prompt, request.edits, request.decoding.max_tokens, ()
    )
    assert reply.tokens == expected
    (alone,) = generate(engine, [request])
    for number in range(len(request.edits)):
        for ours, theirs in zip(reply.row.measured(number), alone.row.measured(number), strict=True):
            assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("family", ["llama", "lfm2", "gpt_oss"])
def test_a_short_reply_joins_a_long_one_and_leaves_before_it(family, tmp_path):
    engine = get_engine(ModelSpec(name=save_tiny_model(tmp_path / family, family)))
    engine.chat.end_tokens = frozenset()
    running = Scheduler(engine, engine.pool)
    running.add(long := reply_to(engine, range(5, 20), [EVERYWHERE], 70))
    running.step()
    for length in (9, 40):
        running.add(short := reply_to(engine, range(9, 9 + length), MIXED[1]))
        while not short.ended:
            running.step()
        assert not long.ended
        assert_as_alone(engine, short)
    finish(running)
    assert_as_alone(engine, long)


def test_an_agents_next_turn_is_computed_from_where_it_changed(engine):
    running, prompt = Scheduler(engine, engine.pool), list(range(5, 45))
    for injections, reused in (([EVERYWHERE], 43), ([], 43), (MIXED[1], 39)):
        (first,) = finish(running, reply_to(engine, prompt, injections))
        (second,) = finish(running, reply_to(engine, prompt + first.tokens + [7, 8, 9], injections))
        assert second.row.reused == reused
        assert_as_alone(engine, second)


@pytest.mark.parametrize(
    "other",
    [
        [],
        [EVERYWHERE.replace(strength=0.6)],
        [EVERYWHERE.replace(concept="ocean")],
        [EVERYWHERE.replace(layer=(0, 1))],
        [EVERYWHERE.replace(scale="raw")],
        [EVERYWHERE.replace(op="project_out")],
        [EVERYWHERE, EVERYWHERE],
    ],
)
def test_a_call_never_reads_the_state_of_other_steering(engine, other):
    running = Scheduler(engine, engine.pool)
    finish(running, reply_to(engine, range(5, 45), [EVERYWHERE]))
    (later,) = finish(running, reply_to(engine, range(5, 45), other))
    assert later.row.reused == 0
    assert_as_alone(engine, later)


def test_a_call_never_reads_the_state_of_another_adapter(tiny, adapter, monkeypatch):
    shared = get_engine(ModelSpec(name=tiny))
    monkeypatch.setattr(shared, "paths", replace(shared.paths, packed=True))
    text, adapted = "Tell me about the state of another adapter. " * 3, f"{tiny}:{adapter}"
    outputs = [ask(name, text=text, max_tokens=70) for name in (adapted, tiny, adapted, tiny)]
    reused = [output.metadata.get("reused_tokens", 0) for output in outputs]
    assert max(reused[:2]) < 10 < min(reused[2:])
    assert outputs[0].completion == outputs[2].completion != outputs[1].completion == outputs[3].completion


@pytest.mark.parametrize("engine", ["qwen3_5_text", "falcon_h1"], indirect=True)
def test_a_hybrid_goes_on_from_a_finished_row_only_if_all_of_it_is_unchanged(engine, replays):
    running, prompt = Scheduler(engine, engine.pool), list(range(5, 45))
    cases = [([EVERYWHERE], [EVERYWHERE], 4, 43), ([], [], 4, 43), ([EVERYWHERE], [], 4, 0), ([], [], 2, 0)]
    for number, (earlier, later, kept, reused) in enumerate(cases):
        (first,) = finish(running, reply_to(engine, prompt[number:] + prompt[:number], earlier))
        (second,) = finish(
            running, reply_to(engine, first.request.prompt + first.tokens[:kept] + [7, 8, 9], later)
        )
        assert second.row.reused == reused
        assert_as_alone(engine, second)


@pytest.mark.parametrize("replays", ["graphs"], indirect=True)
def test_the_next_step_begins_before_a_token_is_handled_and_never_past_the_context(
    engine, replays, monkeypatch
):
    monkeypatch.setattr(engine, "_context", 20)
    running = Scheduler(engine, engine.pool)
    running.add(reply := reply_to(engine, range(5, 20), [EVERYWHERE], 50))
    running.step()
    running.step()
    # One run is the capture's.
    assert (len(reply.tokens), len(replays)) == (2, 3)
    finish(running)
    assert (reply.ended, len(reply.tokens), len(replays)) == ("model_length", 6, 6)


def test_rows_with_the_same_tokens_share_the_blocks_below_their_edits(engine):
    engine.paths = replace(engine.paths, graphs=False)
    weak = [[EVERYWHERE.replace(layer=2, strength=1e-4 * number)] for number in range(1, 4)]
    replies = [reply_to(engine, range(5, 25), each, 3) for each in ([], *weak)]
    counts = {2: [], 3: []}
    hooks = [
        engine.blocks.modules[block].register_forward_hook(
            lambda _, args, out, seen=seen: seen.append(out.shape[1])
        )
        for block, seen in counts.items()
    ]
    finish(Scheduler(engine, engine.pool), *replies)
    for hook in hooks:
        hook.remove()
    assert counts == {2: [20, 1, 1], 3: [80, 4, 4]}
    for reply in replies:
        assert_as_alone(engine, reply)


@pytest.mark.parametrize("engine", ["llama", "qwen3_5_text"], indirect=True)
@pytest.mark.parametrize("tokens", [90, 130, 400, 10_000])
def test_any_traffic_in_any_room_gives_each_reply_as_alone(engine, replays, monkeypatch, tokens):
    monkeypatch.setattr(pool, "spare_bytes", lambda *_: tokens * engine.paths.token_bytes)
    monkeypatch.setattr(packed, "USUAL_REPLY_TOKENS", 2)
    # Running a failed batch again would give the right replies too, slowly.
    monkeypatch.setattr(Scheduler, "_recover", lambda _, batch, error: pytest.fail(repr(error)))
    monkeypatch.setitem(packed.PREFILL_TOKENS, engine.weights.device.type, 23)
    rng, running, replies = random.Random(tokens), Scheduler(engine, engine.pool), []
    for _ in range(60):
        earlier = rng.choice(replies).row.tokens if replies else []
        start = earlier[: rng.choice([0, 12, 50])]
        prompt = start + [rng.randrange(5, 9) for _ in range(rng.randrange(0 if start else 4, 12))]
        replies.append(reply_to(engine, prompt, rng.choice([*SPANS, [EVERYWHERE]]), rng.randrange(1, 12)))
        running.add(replies[-1])
        if rng.random() < 0.3:
            replies.append(reply_to(engine, prompt, rng.choice(SPANS), rng.randrange(1, 12)))
            running.add(replies[-1])
        if rng.random() < 0.1 and not (victim := rng.choice(replies)).ended:
            running.cancel(victim)
        for _ in range(rng.choice([0, 0, 1, 5])):
            for ended in running.step():
                if len(ended.row.tokens) < 50 and rng.random() < 0.3:
                    replies.append(Reply(replace(ended.request, prompt=[*ended.row.tokens, 5, 6])))
                    running.add(replies[-1])
    finish(running)
    # A hybrid has only whole finished rows to reuse, and a small pool keeps few.
    if tokens > 400 or not engine.pool.has_states:
        assert sum(reply.row.reused > 5 for reply in replies) > 3
    assert replays is None or len(replays) > 5
    assert engine.pool._capacity <= tokens
    for reply in replies:
        if reply.ended != "cancelled":
            assert_as_alone(engine, reply)


def test_a_long_reply_keeps_its_readouts(engine):
    readouts = Readouts(continuations=("Yes", "I detect it"), divergence=True)
    short, long = generate(
        engine, [request_for(engine, PROMPTS[0], MIXED[3], readouts, max_tokens=n) for n in (1, 9)]
    )
    assert (short.path, long.path) == ("tree", "packed")
    assert long.readings.continuations == pytest.approx(short.readings.continuations, abs=1e-3)
    assert_as_alone(engine, long)


def test_a_row_that_fails_leaves_the_others_whole(engine):
    # On a GPU, a token out of range stops the whole process.
    engine = get_engine(engine.base.model_copy(update={"device": "cpu"}))
    engine.chat.end_tokens = frozenset()
    good, bad = reply_to(engine, range(5, 20), [EVERYWHERE]), reply_to(engine, [5, 10**6])
    overflowing = reply_to(engine, range(5, 20), [EVERYWHERE.replace(strength=1e38)])
    finish(Scheduler(engine, engine.pool), bad, overflowing, good)
    assert (type(bad.error), overflowing.ended) == (IndexError, "not_finite")
    assert_as_alone(engine, good)


def test_a_cancelled_call_stops_and_short_calls_do_not_wait_for_a_long_one(engine, monkeypatch):
    monkeypatch.setattr(engine, "_context", 10**6)
    model = get_model(f"steered/{engine.base.name}")

    def call(length):
        return steered_generate(
            model, [ChatMessageUser(content="Hi")], [], config=GenerateConfig(max_tokens=length)
        )

    async def traffic():
        endless = asyncio.create_task(call(10**6))
        await call(2)
        short = await asyncio.gather(*(call(4) for _ in range(8)))
        assert not endless.done()
        endless.cancel()
        return short

    assert {output.usage.output_tokens for output in asyncio.run(traffic())} == {4}
    # The worker takes this only once it has nothing left to generate.
    batcher_for(model.api.base)._worker.submit(int).result(60)
    assert engine.pool.is_empty


def test_a_sample_past_its_time_limit_holds_up_neither_its_eval_nor_the_next(engine, monkeypatch):
    monkeypatch.setattr(engine, "_context", 10**6)

    @solver
    def by_length():
        async def solve(state, generate):
            with time_limit(1 if state.sample_id == 1 else None):
                return await generate(state, max_tokens=10**6 if state.sample_id == 1 else 4)

        return solve

    for _ in range(2):
        log = run_eval(
            Task([Sample("Hi") for _ in range(9)], solver=by_length()), f"steered/{engine.base.name}"
        )
        assert log.samples[0].limit.type == "time"
        assert [sample.output.usage.output_tokens for sample in log.samples[1:]] == [4] * 8


def test_each_reply_names_its_path_and_the_slow_one_warns(engine, monkeypatch, caplog):
    fast = ask(engine.base.name)
    monkeypatch.setattr(engine, "paths", Paths())
    slow = ask(engine.base.name)
    assert [each.metadata["engine"]["path"] for each in (fast, slow)] == ["packed", "plain"]
    assert (slow.completion, "notes" in fast.metadata) == (fast.completion, False)
    assert "slow" in slow.metadata["notes"][0]


def test_batches_grow_again_after_memory_ran_out_for_a_while(engine, monkeypatch):
    sizes, extend = [], scheduler.extend

    def short_at_first(engine, replies, *rest):
        sizes.append(len(replies))
        if len(sizes) <= 5:
            raise MemoryError
        extend(engine, replies, *rest)

    monkeypatch.setattr(scheduler, "extend", short_at_first)
    engine.batch_size = 32
    replies = finish(
        Scheduler(engine, engine.pool), *(reply_to(engine, [5, n], length=1) for n in range(200))
    )
    assert sizes[:6] == [32, 16, 8, 4, 2, 1] and max(sizes[6:]) == 32
    assert all(reply.ended == "max_tokens" for reply in replies)


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
def test_the_callers_helper_threads_end_when_the_engine_starts_to_serve(tiny):
    script = f"""
import asyncio, psutil, torch
from inspect_ai.model import GenerateConfig, get_model
def threads():
    return {{each.id for each in psutil.Process().threads()}}
torch.set_num_threads(3)
before = threads()
torch.ones(2**20).sum()
helpers = threads() - before
asyncio.run(get_model("steered/{tiny}").generate("Hello", config=GenerateConfig(max_tokens=2)))
print(len(helpers), len(helpers & threads()))
"""
    assert run_python("-c", script).stdout.split() == ["2", "0"]
