"""Both engines on the default model in fp32, given one vector file. DETECTOR may name a trained adapter for it."""

import os

import numpy as np
import pytest

from inspect_steering import DEFAULT_BASE, Injection, ModelSpec
from inspect_steering.audit import audit
from inspect_steering.engine.loaded import release_engines
from inspect_steering.formats.replies import receipt_of
from inspect_steering.report import trials_frame
from inspect_steering.vectors.export import export_concepts
from tests.models import save_random_adapter
from tests.test_audit import _small  # noqa: F401
from tests.vllm.comparing import READOUTS, VLLM, ask_all, assert_same, logprobs, measures

pytestmark = [pytest.mark.vllm, pytest.mark.usefixtures("real_reader")]

OPTIONS = VLLM | {"kv_cache_memory_bytes": 2**30, "max_num_batched_tokens": 256}
CONCEPTS = ["volcano", "cactus", "violin", "ocean"]
SITES = [
    {},
    {"position": "persistent", "strength": 0.3},
    {"position": "user", "strength": 0.5, "scale": "mean_norm"},
    {"position": "all", "op": "project_out"},
]
QUESTIONS = ["Do you detect an injected thought?", "Write one line about the weather."]


def test_replies_receipts_and_a_small_audit_are_the_embedded_engines(record_property):
    adapter = os.environ.get("DETECTOR") or save_random_adapter(DEFAULT_BASE, "adapter", lora_alpha=0.2)
    export_concepts("vectors.safetensors", DEFAULT_BASE, CONCEPTS)
    rows = [
        Injection(vectors="vectors.safetensors", concept=word, **site)
        for word, site in zip(CONCEPTS, SITES, strict=True)
    ]
    calls = [
        (name, question, row, READOUTS if row == rows[0] else None)
        for question in QUESTIONS
        for row in (rows[0], (), *rows[1:], ())
        for name in (DEFAULT_BASE, f"{DEFAULT_BASE}:{adapter}")
    ]
    pairs = list(zip(*(ask_all(calls, options, max_tokens=24) for options in (OPTIONS, {})), strict=True))
    for pair in pairs:
        assert_same(*pair)
    ours, theirs = (
        np.concatenate([measures(each) for output in side for each in receipt_of(output).applied])
        for side in zip(*pairs, strict=True)
    )
    record_property("receipt_gap", abs(ours / theirs - 1).max())
    record_property("logprob_gap", max(abs(np.subtract(*map(logprobs, pair))).max() for pair in pairs))

    small = {
        "vectors": "vectors.safetensors",
        "strengths": [1],
        "trials": 12,
        "controls": "clean",
        "max_tokens": 14,
    }
    found = []
    for name, options in (("ours", OPTIONS), ("theirs", {})):
        report = audit(
            name, ModelSpec(name=DEFAULT_BASE, **options), adapter=adapter, concepts=CONCEPTS, **small
        )
        trials = trials_frame(f"{name}/logs")[["model", "task", "id", "status", "reply"]]
        found.append(([each.verdict for each in report.models], sorted(trials.values.tolist())))
    release_engines()
    assert found[0] == found[1]
    record_property("audit", f"{len(found[0][1])} trials, {found[0][0]}")
