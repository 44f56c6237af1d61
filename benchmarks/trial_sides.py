"""Ways of running the trials. Each function sets one up, and returns the function to time, which gives the replies."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import torch
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, Model, ModelAPI, ModelOutput, ModelUsage, get_model, modelapi
from torch.nn.attention import sdpa_kernel

from benchmarks.baseline import ATTENTION, generate_with_hook, steered
from benchmarks.device import DEVICE, DTYPE
from benchmarks.workload import NEW_TOKENS, Workload
from inspect_steering import Injection
from inspect_steering.engine.embedded import EmbeddedEngine
from inspect_steering.engine.generation import generate
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.loading import load_chat
from inspect_steering.engine.request import Request
from inspect_steering.engine.sampling import Decoding
from inspect_steering.engine.vllm.process import DEFAULT_ENVIRONMENT
from inspect_steering.formats.protocol import CALL_KEY, RECEIPT_KEY, Steerable
from inspect_steering.models.chat.template import user_turn
from inspect_steering.vectors.steering import steering_for

# Run one at a time, every trial costs the same, so a few are enough to measure the rate.
SERIAL_TRIALS = 6
PADDED_ROWS = 1024 if DEVICE == "cuda" else 192
# Each waiting call of Inspect's `hf` provider blocks the event loop for 10 ms a second, so 100 stall it.
HF_ROWS = 64
GREEDY = {"max_new_tokens": NEW_TOKENS, "do_sample": False}

Timed = Callable[[], list[Any]]


def _endless_engine(work: Workload) -> EmbeddedEngine:
    """Our engine with no end-of-turn token, so that every reply has the same length."""
    engine = get_engine(work.base)
    assert isinstance(engine, EmbeddedEngine)
    engine.chat.end_tokens = frozenset()
    return engine


def our_engine(work: Workload) -> Timed:
    engine, samples = _endless_engine(work), work.task().dataset
    steering, decoding = steering_for(engine), Decoding(max_tokens=NEW_TOKENS)
    trials = [
        (str(s.input), [Injection(**each) for each in (s.metadata or {})["injections"]]) for s in samples
    ]

    def run() -> list[Any]:
        requests = []
        for text, injections in trials:
            prompt = engine.chat.prompt(user_turn(text))
            requests.append(Request(prompt.tokens, steering.all_edits(injections, prompt), decoding))
        return [reply.tokens for reply in generate(engine, requests)]

    return run


def _evaluating(task: Callable[[], Task], model: Model, work: Workload, **options: Any) -> Timed:
    def run() -> list[Any]:
        quiet: dict[str, Any] = {"display": "none", "log_realtime": False}
        (log,) = eval(
            task(), model, max_tokens=NEW_TOKENS, log_dir=str(work.scratch / "logs"), **quiet, **options
        )
        assert log.status == "success", log.error
        (usage,) = log.stats.model_usage.values()
        assert usage.output_tokens == NEW_TOKENS * len(log.eval.dataset.sample_ids or []), usage
        return [None] * (usage.output_tokens // NEW_TOKENS)

    return run


def our_eval(work: Workload) -> Timed:
    """Only the first run pays for the reader, which remembers each reply."""
    engine, evaluate = _endless_engine(work), _evaluating(work.task, get_model(f"steered/{work.model}"), work)

    def run() -> list[Any]:
        # The last run's prompts would still be there.
        with engine.lock:
            engine.release_cache()
        return evaluate()

    return run


def hf_provider(work: Workload) -> Timed:
    """Inspect's own provider, which cannot steer: the same prompts with no injection and no scoring."""
    model: Any = get_model(
        f"hf/{work.model}", device=DEVICE, dtype=DTYPE, batch_size=HF_ROWS, do_sample=False
    )
    model.api.model.generation_config.min_new_tokens = NEW_TOKENS
    samples = [Sample(text) for text, _ in work.trials()[: 2 * HF_ROWS]]
    return _evaluating(lambda: Task(samples), model, work, max_connections=HF_ROWS)


@modelapi(name="instant")
class _Instant(ModelAPI, Steerable):
    async def generate(self, input: Any, tools: Any, tool_choice: Any, config: GenerateConfig) -> ModelOutput:
        layer = {"layer": 0, "token_indices": [39], "norm_added": 1, "residual_norm": 1, "vector_hash": ""}
        asked = (config.extra_body or {})[CALL_KEY].get("injections", [])
        output = ModelOutput.from_content(self.model_name, "No.")
        output.usage = ModelUsage(output_tokens=NEW_TOKENS)
        output.metadata = {
            RECEIPT_KEY: {
                "injected": bool(asked),
                "applied": [{"injection": each, "layers": [layer]} for each in asked],
            }
        }
        return output

    def check(self, injections: Sequence[Injection]) -> None:
        pass

    def describe(self) -> dict[str, Any]:
        return {}

    def trained_on(self, concept: str) -> None:
        return None


def instant_provider(work: Workload) -> Timed:
    """The most that Inspect itself allows: our task, with a provider that answers at once."""
    return _evaluating(work.task, get_model("instant/model"), work)


def _batches(
    trials: list[tuple[str, torch.Tensor]], tokenizer: Any, rows: int
) -> Iterator[tuple[Any, torch.Tensor]]:
    """The padded prompts and the vectors of each batch."""
    for start in range(0, len(trials), rows):
        texts, vectors = zip(*trials[start : start + rows], strict=True)
        turns = [user_turn(text) for text in texts]
        inputs = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        yield inputs.to(DEVICE), torch.stack(vectors).to(DEVICE)


def _hooked(work: Workload, trials: list[tuple[str, torch.Tensor]], rows: int) -> Timed:
    model, tokenizer = work.plain_model()
    layers = [work.layer]

    def run() -> list[Any]:
        replies = []
        for inputs, vectors in _batches(trials, tokenizer, rows):
            tokens = generate_with_hook(
                model, inputs.input_ids, inputs.attention_mask, vectors, layers, "final", **GREEDY
            )
            replies += tokens[:, -NEW_TOKENS:].tolist()
        return replies

    return run


def one_at_a_time(work: Workload) -> Timed:
    return _hooked(work, work.trials()[:SERIAL_TRIALS], rows=1)


def padded_batch(work: Workload) -> Timed:
    return _hooked(work, work.trials(), PADDED_ROWS)


def nnsight(work: Workload) -> Timed:
    from nnsight import TransformersModel

    plain, tokenizer = work.plain_model()
    model = TransformersModel(plain, task="text-generation", tokenizer=tokenizer)
    trials, layer = work.trials(), work.layer

    @sdpa_kernel(ATTENTION)
    def run() -> list[Any]:
        replies = []
        for inputs, vectors in _batches(trials, tokenizer, PADDED_ROWS):
            with model.generate(inputs, **GREEDY) as tracer:
                states = model.model.layers[layer].output
                states[:, -1:] = steered(states[:, -1:], vectors)
                tokens = tracer.result.save()
            replies += tokens[:, -NEW_TOKENS:].tolist()
        return replies

    return run


def vllm_lens(work: Workload) -> Timed:
    """It needs an environment of its own, with the vLLM release that it names."""
    from vllm import LLM, SamplingParams
    from vllm_lens import SteeringVector

    os.environ.update(DEFAULT_ENVIRONMENT)
    model = _load_once(LLM, work.model)
    chat, prompts, settings = load_chat(work.base, None), [], []
    for text, vector in work.trials():
        tokens = chat.prompt(user_turn(text)).tokens
        steering = SteeringVector(
            activations=vector[None, None],
            layer_indices=[work.layer],
            scale=vector.norm().item(),
            norm_match=True,
            position_indices=[len(tokens) - 1],
        )
        prompts.append({"prompt_token_ids": tokens})
        settings.append({"apply_steering_vectors": [steering]} if vector.any() else {})

    def run() -> list[Any]:
        greedy = {"temperature": 0, "max_tokens": NEW_TOKENS, "ignore_eos": True}
        # It takes the vectors out of the settings that it is given.
        asked = [SamplingParams(**greedy, extra_args=dict(each)) for each in settings]
        return [list(each.outputs[0].token_ids) for each in model.generate(prompts, asked, use_tqdm=False)]

    return run


@cache
def _load_once(llm: Any, model: str) -> Any:
    return llm(
        model,
        dtype=DTYPE,
        max_model_len=256,
        max_num_seqs=256,
        kv_cache_memory_bytes=2**31,
        gpu_memory_utilization=0.2,
    )
