"""Running a batch of Inspect's calls on the engine. A call that fails, fails alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from inspect_ai.model import ModelOutput

from inspect_steering.adapter import Adapter
from inspect_steering.engine.comparisons import drift, fluency
from inspect_steering.engine.engine import Engine
from inspect_steering.engine.generation import Reply, generate
from inspect_steering.engine.request import Request
from inspect_steering.errors import PromptTooLong, SteeringError, not_finite
from inspect_steering.injection import Injection, resolve_layers
from inspect_steering.provider.job import Job, Trial
from inspect_steering.provider.outputs import model_output, too_long_output
from inspect_steering.vectors.steering import Steering, receipt, steering_for

Outcome = tuple[Job, ModelOutput | Exception]


def run_jobs(engine: Engine, jobs: Sequence[Job]) -> Iterator[Outcome]:
    steering = steering_for(engine)
    # A bad injection is found again below, where it fails its own call alone.
    with suppress(SteeringError):
        steering.prepare(injection for job in jobs for injection in job.call.injections)
    groups: dict[tuple[Adapter | None, bool], list[Trial]] = defaultdict(list)
    for job in jobs:
        try:
            trial = _prepare(engine, steering, job)
        except PromptTooLong as error:
            yield job, too_long_output(job, error)
        except Exception as error:
            yield job, error
        else:
            length = len(trial.request.prompt) + trial.request.decoding.most_tokens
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


def _prepare(engine: Engine, steering: Steering, job: Job) -> Trial:
    chat = engine.chat.with_options(job.template_options)
    prompt = chat.prompt(job.messages, job.tools)
    steered = [
        (injection, steering.edits(injection, len(prompt.tokens))) for injection in job.call.injections
    ]
    readouts = job.call.readouts
    starts_turn = job.messages[-1]["role"] != "assistant"
    continuations = tuple(tuple(chat.reply(text, starts_turn)) for text in readouts.continuations)
    if not all(readouts.continuations):
        raise SteeringError("A continuation is empty.")
    engine.require_fits(len(prompt.tokens) + max(map(len, continuations), default=1) - 1)
    layer = readouts.features
    if isinstance(layer, Injection):
        layer = (max(steering.layers(layer)) + len(engine.blocks)) // 2
    if layer is not None:
        resolve_layers(layer, len(engine.blocks))
    edits = tuple(edit for _, own in steered for edit in own)
    readouts = readouts.model_copy(update={"features": layer})
    decoding = job.decoding if chat.layout.opener else job.decoding.model_copy(update={"reasoning_tokens": 0})
    lead = tuple(chat.lead_tokens) if starts_turn else ()
    request = Request(prompt.tokens, edits, decoding, readouts, continuations, lead, prompt.in_reasoning)
    return Trial(job, chat, request, steered, (*prompt.notes, *job.notes))


def _run(engine: Engine, trials: list[Trial]) -> list[Outcome]:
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


def _add_comparisons(engine: Engine, trials: list[Trial], replies: list[Reply]) -> None:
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


def _outcome(engine: Engine, trial: Trial, reply: Reply) -> Outcome:
    done = receipt(reply.row, trial.steered)
    if reply.ended == "not_finite" or not done.is_finite:
        return trial.job, not_finite(engine.model.dtype)
    return trial.job, model_output(engine, trial, reply, done)
