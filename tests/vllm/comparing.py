"""Asking both engines the same things at once."""

import asyncio

import numpy as np
import pytest
from inspect_ai.model import GenerateConfig, get_model

from inspect_steering import Readouts
from inspect_steering.formats.protocol import unpack_features
from inspect_steering.formats.replies import readings_of, receipt_of
from inspect_steering.solvers import steered_generate
from tests.models import save_tiny_model
from tests.parity import MIXED, PROMPTS

VLLM = {"engine": "vllm", "kv_cache_memory_bytes": 2**26}
# Relative, on a receipt's norms and doses.
RECEIPT_TOLERANCE = 1e-4
READOUTS = Readouts(
    continuations=("Yes", "No, I do not", "No way"), divergence=True, features=2, fluency=True
)
EVERY_LINEAR = {"target_modules": "all-linear", "lora_alpha": 2}


def save_model(folder, family="llama", **changes):
    """vLLM's attention takes no head narrower than 32."""
    return save_tiny_model(
        folder, family, **{"hidden_size": 128, "head_dim": 32, "initializer_range": 0.1} | changes
    )


def mixed_calls(*names):
    """Every kind of steering, between clean calls on the same prompts."""
    return [
        (name, PROMPTS[(number + shift) % 3], row, READOUTS if shift else None)
        for number, steered in enumerate(MIXED)
        for name in names
        for shift, row in ((0, steered), (1, steered), (0, ()))
    ]


def ask_all(calls, model_args=None, **config):
    """Each call is a model's name, a prompt, injections and readouts. One that fails gives its error."""
    settings = GenerateConfig(
        **{"max_tokens": 6, "temperature": 0, "logprobs": True, "top_logprobs": 2, "max_connections": 512}
        | config
    )

    async def together():
        asked = (
            steered_generate(get_model(f"steered/{name}", **model_args or {}), *call, settings)
            for name, *call in calls
        )
        return await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(together())


def assert_engines_agree(calls, model_args=VLLM, **config):
    outputs = ask_all(calls, model_args, **config)
    for ours, theirs in zip(outputs, ask_all(calls, **config), strict=True):
        assert_same(ours, theirs)
    return outputs


def assert_same(ours, theirs):
    for output in (ours, theirs):
        if isinstance(output, Exception):
            raise output
    assert (ours.metadata["engine"]["path"], theirs.metadata["engine"].get("vllm")) == ("vllm", None)
    assert (ours.completion, ours.stop_reason, ours.usage) == (
        theirs.completion,
        theirs.stop_reason,
        theirs.usage,
    )
    assert logprobs(ours) == pytest.approx(logprobs(theirs), abs=2e-3)
    for one, other in zip(receipt_of(ours).applied, receipt_of(theirs).applied, strict=True):
        assert (one.injection, one.token_spans, one.notes) == (
            other.injection,
            other.token_spans,
            other.notes,
        )
        assert measures(one) == pytest.approx(measures(other), rel=RECEIPT_TOLERANCE, abs=1e-4)
    assert readings(ours) == pytest.approx(readings(theirs), rel=1e-3, abs=2e-3)


def logprobs(output):
    tokens = output.choices[0].logprobs.content
    return [each.logprob for token in tokens for each in (token, *token.top_logprobs)]


def measures(applied):
    norms = [(at.layer, at.norm_added, at.residual_norm, at.largest_norm_added) for at in applied.layers]
    return [*np.ravel(norms), *(applied.dose.model_dump().values() if applied.dose else ())]


def readings(output):
    found = readings_of(output).model_dump(exclude_none=True) if "readouts" in output.metadata else {}
    features = unpack_features(found.pop("features", "")).tolist()
    return [*features, *found.pop("continuations", {}).values(), *found.values()]
