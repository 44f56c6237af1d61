"""Running a batch of Inspect's calls on the engine. A call that fails, fails alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from inspect_ai.model import GenerateConfig, ModelOutput

from inspect_steering.adapter import Adapter
from inspect_steering.engine.comparisons import drift, fluency
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import Reply, generate
from inspect_steering.engine.request import Request
from inspect_steering.engine.rows import Edit
from inspect_steering.engine.sampling import Decoding
from inspect_steering.errors import SteeringError, not_finite
from inspect_steering.files.settings import validated
from inspect_steering.injection import Injection, resolve_layers
from inspect_steering.protocol import Call
from inspect_steering.provider.outputs import model_output
from inspect_steering.vectors.steering import Steering, receipt, steering_for

# Honouring these in silence as if they were unset would misreport what ran.
_UNSUPPORTED = ("frequency_penalty", "presence_penalty", "logit_bias", "response_schema")


@dataclass(frozen=True, eq=False)
class Job:
    """One `generate` call, in terms that need no Inspect."""

    model_name: str
    adapter: Adapter | None
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    call: Call
    decoding: Decoding


@dataclass(frozen=True)
class _Trial:
    job: Job
    request: Request
    steered: list[tuple[Injection, tuple[Edit, ...]]]
    notes: tuple[str, ...]


Outcome = tuple[Job, ModelOutput | Exception]


def decoding_from(config: GenerateConfig, default_max_tokens: int) -> Decoding:
    for name in _UNSUPPORTED:
        if getattr(config, name):
            raise SteeringError(f"steered/ models do not support {name}.")
    if (config.num_choices or 1) > 1:
        raise SteeringError("steered/ models give one choice a call. Use --epochs for more.")
    given = {name: value for name in Decoding.model_fields if (value := getattr(config, name)) is not None}
    return validated(Decoding, {"max_tokens": default_max_tokens} | given, "generation settings")


def run_jobs(engine: Engine, jobs: Sequence[Job]) -> Iterator[Outcome]:
    steering = steering_for(engine)
    # A bad injection is found again below, where it fails its own call alone.
    with suppress(SteeringError):
        steering.prepare(injection for job in jobs for injection in job.call.injections)
    groups: dict[tuple[Adapter | None, bool], list[_Trial]] = defaultdict(list)
    for job in jobs:
        try:
            trial = _prepare(engine, steering, job)
        except Exception as error:
            yield job, error
        else:
            length = len(trial.request.prompt) + job.decoding.max_tokens
            groups[job.adapter, engine.runs_as_tree(length)].append(trial)
    for (adapter, _), trials in groups.items():
        try:
            name = load_adapter(engine, adapter)
        except SteeringError as error:
            yield from ((trial.job, error) for trial in trials)
        else:
            with engine.adapters.using(name):
                outcomes = _run(engine, trials)
            yield from outcomes


def load_adapter(engine: Engine, adapter: Adapter | None) -> str | None:
    if adapter is None:
        return None
    adapter.require_base(engine.base, engine.signature())
    return engine.adapters.load(adapter.folder, adapter.version())


def _prepare(engine: Engine, steering: Steering, job: Job) -> _Trial:
    prompt = engine.chat.prompt(job.messages, job.tools)
    steered = [
        (injection, steering.edits(injection, len(prompt.tokens))) for injection in job.call.injections
    ]
    readouts = job.call.readouts
    starts_turn = job.messages[-1]["role"] != "assistant"
    continuations = tuple(tuple(engine.chat.reply(text, starts_turn)) for text in readouts.continuations)
    if not all(continuations):
        raise SteeringError("A continuation is empty.")
    engine.require_fits(len(prompt.tokens) + max(map(len, continuations), default=1) - 1)
    layer = readouts.features
    if isinstance(layer, Injection):
        layer = (max(steering.layers(layer)) + len(engine.blocks)) // 2
    if layer is not None:
        resolve_layers(layer, len(engine.blocks))
    edits = tuple(edit for _, own in steered for edit in own)
    readouts = readouts.model_copy(update={"features": layer})
    return _Trial(
        job, Request(prompt.tokens, edits, job.decoding, readouts, continuations), steered, prompt.notes
    )


def _run(engine: Engine, trials: list[_Trial]) -> list[Outcome]:
    """If the batch fails, halve it until the trial at fault stands alone."""
    try:
        replies = generate(engine, [trial.request for trial in trials])
        _add_comparisons(engine, trials, replies)
    except Exception as error:
        if len(trials) == 1:
            return [(trials[0].job, error)]
    else:
        return [_outcome(engine, *parts) for parts in zip(trials, replies, strict=True)]
    return _run(engine, trials[: len(trials) // 2]) + _run(engine, trials[len(trials) // 2 :])


def _add_comparisons(engine: Engine, trials: list[_Trial], replies: list[Reply]) -> None:
    """Fill in the readings that take a second pass over the whole reply."""
    sound = [index for index, reply in enumerate(replies) if reply.ended != "not_finite"]
    if asked := [index for index in sound if trials[index].job.call.readouts.fluency]:
        exchanges = [(trials[index].request, replies[index].tokens) for index in asked]
        for index, value in zip(asked, fluency(engine, exchanges), strict=True):
            replies[index].readings.fluency = value
    if asked := [index for index in sound if trials[index].job.call.readouts.drift]:
        for index, pair in zip(asked, drift(engine, [trials[index].request for index in asked]), strict=True):
            readings = replies[index].readings
            readings.drift, readings.same_next_token = pair


def _outcome(engine: Engine, trial: _Trial, reply: Reply) -> Outcome:
    done = receipt(reply.row, trial.steered)
    if reply.ended == "not_finite" or not done.is_finite:
        return trial.job, not_finite(engine.model.dtype)
    job = trial.job
    return job, model_output(
        engine, job.model_name, trial.request, reply, done, reply.readings, trial.notes, bool(job.tools)
    )
