import pytest
import torch

from inspect_steering import Injection, SteeringError
from inspect_steering.engine import batches, packed, tree_pass
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding, choose
from inspect_steering.formats.protocol import Readouts, unpack_features
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.models.products import use_onednn
from inspect_steering.training.pooling import PooledRow, PoolingTree
from inspect_steering.vectors.receipts import Steered, receipt
from inspect_steering.vectors.steering import steering_for
from tests.models import (
    hooked_logits,
    plain_model,
    save_tiny_model,
)
from tests.parity import MIXED, PROMPTS, assert_parity, request_for, use_path


@pytest.mark.parametrize("path", ["tree", "packed"])
def test_a_prompt_in_several_pieces_gives_the_same_reply(engine, tiny, monkeypatch, path):
    use_path(engine, path, monkeypatch)
    monkeypatch.setitem(packed.PREFILL_TOKENS, engine.weights.device.type, 31)
    monkeypatch.setattr(tree_pass, "PREFILL_POSITIONS", 7)
    requests = [request_for(engine, text * 3, each, logprobs=True) for text in PROMPTS for each in MIXED[:5]]
    assert_parity(engine, plain_model(tiny), requests)


@pytest.mark.parametrize("quantize", [None, "4bit"])
def test_strength_zero_equals_clean_and_a_strong_neighbour_moves_neither(quantize, tmp_path):
    engine = get_engine(ModelSpec(name=save_tiny_model(tmp_path / "base", hidden_size=64), quantize=quantize))
    (alone,) = generate(engine, [request_for(engine, PROMPTS[0], logprobs=True)])
    rows = [(), [Injection(concept="fire", strength=0)], [Injection(concept="fire", strength=500)]]
    clean, zero, strong = generate(
        engine, [request_for(engine, PROMPTS[0], row, logprobs=True) for row in rows]
    )
    assert clean.tokens == zero.tokens == alone.tokens != strong.tokens
    assert clean.logprobs[-1].logprob == pytest.approx(alone.logprobs[-1].logprob, abs=1e-4)


def tokens_seen_by(engine, block, requests):
    counts = []
    hook = engine.blocks.modules[block].register_forward_hook(
        lambda _, args, out: counts.append(out.shape[1])
    )
    generate(engine, requests)
    hook.remove()
    return counts


@pytest.mark.parametrize("path", ["tree", "packed"])
def test_a_shared_prompt_is_computed_once_and_finished_rows_leave(engine, monkeypatch, path):
    use_path(engine, path, monkeypatch)
    injections = [[Injection(noise=seed, layer=1)] for seed in range(10)]
    requests = [
        request_for(engine, PROMPTS[0], row, max_tokens=1 + n % 2) for n, row in enumerate(injections)
    ]
    length = len(requests[0].prompt)
    assert tokens_seen_by(engine, 0, requests)[0] == length
    assert tokens_seen_by(engine, 2, requests) == [length - 1 + 10, 5]


@pytest.mark.parametrize(
    ("position", "indices"),
    [("final", [-1]), (3, [3]), (-2, [-2]), ("persistent", [-1, "+0", "+1"])],
)
def test_the_receipt_has_what_was_measured(engine, position, indices):
    injection = Injection(concept="fire", position=position, strength=0.5, layer=(0, 2))
    request = request_for(engine, PROMPTS[0], [injection], max_tokens=3)
    (reply,) = generate(engine, [request])
    length = len(request.prompt)
    (applied,) = receipt(reply.row, [Steered(injection, request.edits, 1.0)]).applied
    assert [at.layer for at in applied.layers] == [0, 2]
    for at in applied.layers:
        assert at.token_indices == [length + int(i) if isinstance(i, str) else i % length for i in indices]
        assert at.norm_added == pytest.approx(at.residual_norm / 2, rel=1e-4)


def test_readouts_equal_a_plain_computation(engine, tiny):
    texts = ["Yes", "I detect an injected thought about fire", "I detect an injected thought about zebras"]
    injections = [Injection(concept="fire", layer=1, position="persistent")]
    request = request_for(
        engine, PROMPTS[0], injections, Readouts(continuations=texts, divergence=True, features=0)
    )
    found = generate(engine, [request_for(engine, PROMPTS[2]), request])[1].readings
    model, start = plain_model(tiny), len(request.prompt) - 1
    for tokens, logprob in zip(request.continuation_tokens, found.continuations.values(), strict=True):
        logprobs = hooked_logits(model, [*request.prompt, *tokens], request.edits).log_softmax(dim=1)
        assert logprob == pytest.approx(
            sum(logprobs[start + i, t].item() for i, t in enumerate(tokens)), abs=1e-3
        )
    steered, clean = (hooked_logits(model, request.prompt, e)[-1].log_softmax(0) for e in (request.edits, ()))
    assert found.divergence == pytest.approx((steered.exp() * (steered - clean)).sum().item(), abs=1e-4)
    states = model(torch.tensor([request.prompt]), output_hidden_states=True).hidden_states
    assert torch.allclose(torch.tensor(unpack_features(found.features)), states[1][0, -1], atol=1e-4)


def test_sampling_follows_temperature_and_top_p():
    logits = torch.tensor([0.5, 0.3, 0.15, 0.05]).log().expand(4000, 4)

    def shares(**settings):
        decoding = Decoding(seed=0, **settings)
        tokens = choose(
            logits,
            [decoding] * 4000,
            [(each := decoding.stream([row])) and each.random() for row in range(4000)],
        ).tolist()
        return [tokens.count(token) / 4000 for token in range(4)]

    assert shares(temperature=1) == pytest.approx([0.5, 0.3, 0.15, 0.05], abs=0.025)
    unseeded = choose(
        logits, [Decoding(temperature=0.5)] * 4000, [row / 4000 for row in range(4000)]
    ).tolist()
    assert [unseeded.count(token) / 4000 for token in range(4)] == pytest.approx(
        [0.685, 0.247, 0.062, 0.007], abs=0.002
    )
    assert shares(temperature=0.5) == pytest.approx([0.685, 0.247, 0.062, 0.007], abs=0.025)
    assert shares(temperature=1, top_p=0.7) == pytest.approx([0.625, 0.375, 0, 0], abs=0.025)
    assert shares(temperature=1, top_k=1) == shares() == [1, 0, 0, 0]


def test_a_seeded_reply_does_not_depend_on_its_batch(engine):
    seeded, other = (request_for(engine, PROMPTS[0], temperature=1.5, seed=seed) for seed in (1, 2))
    (alone,) = generate(engine, [seeded])
    first, second = generate(engine, [other, seeded])
    assert alone.tokens == second.tokens != first.tokens


@pytest.mark.parametrize(("batch", "length"), [(batches.Cohort, 6), (batches.Continuous, 70)])
def test_a_batch_that_runs_out_of_memory_splits_and_loses_nothing(engine, monkeypatch, batch, length):
    use_path(engine, "tree" if batch is batches.Cohort else "packed", monkeypatch)
    requests = [
        request_for(engine, text, row, max_tokens=length, temperature=1, seed=0)
        for text in PROMPTS
        for row in MIXED[:3]
    ]
    whole = [reply.tokens for reply in generate(engine, requests)]
    real, failures = batch.step, []

    def cramped(self):
        if len(self.replies) > 2 and any(len(reply.tokens) > 2 for reply in self.replies.values()):
            failures.append(len(self.replies))
            raise torch.OutOfMemoryError
        return real(self)

    monkeypatch.setattr(batch, "step", cramped)
    assert [reply.tokens for reply in generate(engine, requests)] == whole
    assert failures == [9, 4, 3]


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_after_a_failure_the_model_is_clean_and_keeps_foreign_hooks(engine, failure):
    clean = request_for(engine, PROMPTS[0])
    steered = request_for(engine, PROMPTS[0], [Injection(concept="fire", layer=1, strength=9)])
    before, blocks, calls = generate(engine, [clean])[0].tokens, list(engine.blocks.modules), []

    def foreign(*_):
        calls.append(1)
        if failing:
            raise failure

    hook, failing = blocks[-1].register_forward_hook(foreign), True
    with pytest.raises(failure):
        generate(engine, [steered])
    failing, calls[:] = False, []
    after = generate(engine, [clean])[0].tokens
    hook.remove()
    assert after == before
    assert list(engine.blocks.modules) == blocks
    assert len(calls) > 1


def test_an_injection_that_did_not_fire_raises(tmp_path):
    engine = get_engine(ModelSpec(name=save_tiny_model(tmp_path / "model")))
    request = request_for(engine, PROMPTS[0], [Injection(noise=0, layer=2)])
    # As a compiled graph would, the model now holds on to its blocks and never calls ours.
    engine.model.model.layers = torch.nn.ModuleList(engine.blocks.modules)
    with pytest.raises(SteeringError, match="did not fire"):
        generate(engine, [request])


def test_a_prompt_past_the_context_is_refused_and_a_reply_stops_at_it(engine):
    with pytest.raises(SteeringError, match="limit is 1,024"):
        generate(engine, [Request([5] * 1025)])
    (reply,) = generate(engine, [Request([5] * 1023)])
    assert (reply.ended, len(reply.tokens)) == ("model_length", 2)


def test_pooled_rows_share_the_first_rows_states_and_keep_their_own_edit(engine):
    prompt = engine.chat.ask(PROMPTS[0])
    edits = [steering_for(engine).edits(Injection(noise=seed, layer=1), Prompt(prompt)) for seed in (0, 1)]

    def logits(pooled):
        rows = [PooledRow([*prompt, 7, 8, 9], each, pooled=pooled) for each in edits]
        with torch.no_grad():
            return (
                engine.start(rows, tree_type=PoolingTree)
                .advance([(row, len(row.tokens) - 1) for row in rows])
                .logits
            )

    exact, pooled = logits(range(0)), logits(range(len(prompt), len(prompt) + 2))
    assert torch.allclose(pooled[0], exact[0], atol=1e-4)
    assert not torch.allclose(pooled[1], exact[1], atol=1e-3)
    assert not torch.allclose(pooled[1], pooled[0], atol=1e-3)


@pytest.mark.parametrize(
    "option",
    [
        {"batch_size": 3},
        {"any_base": True},
        {"enable_thinking": False},
        {"chat_template": "{{ messages[0].content }}"},
    ],
)
def test_options_that_leave_the_weights_alone_share_them(engine, tiny, option):
    other = get_engine(ModelSpec(name=tiny, **option))
    assert (other.model is engine.model, other.lock is engine.lock) == (True, True)
    assert other.facts["batch_size"] == option.get("batch_size", engine.batch_size)
    assert (other.chat.ask("Hi") == engine.chat.ask("Hi")) == ("chat_template" not in option)
    assert get_engine(ModelSpec(name=tiny, dtype="bfloat16", **option)).model is not engine.model


def test_remote_code_runs_only_when_asked_for(tmp_path):
    (tmp_path / "custom").mkdir()
    (tmp_path / "custom/config.json").write_text(
        '{"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}'
    )
    (tmp_path / "custom/mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(SteeringError, match="trust_remote_code"):
        ModelSpec(name="custom").config()
    assert not (tmp_path / "ran").exists()


def test_onednn_products_equal_torchs_and_leave_gradients_alone(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": "AMD EPYC"})
    layer, states = torch.nn.Linear(16, 8), torch.randn(3, 16, 5).mT
    expected = layer(states)
    use_onednn(layer)
    assert layer(states).requires_grad
    with torch.inference_mode():
        torch.testing.assert_close(layer(states), expected)
        assert layer(states[:0]).shape == (0, 5, 8)
    with torch.no_grad():
        layer.weight.mul_(2)
        torch.testing.assert_close(layer(states), 2 * expected - layer.bias)
