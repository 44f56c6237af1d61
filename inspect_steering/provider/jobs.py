"""Running Inspect's calls on the engine. One call's failure does not fail the others."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial

from inspect_ai.model import ModelOutput

from inspect_steering.engine.comparisons import drift, fluency
from inspect_steering.engine.engine import AdapterFiles, Engine
from inspect_steering.engine.loaded import get_engine
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request
from inspect_steering.errors import PromptTooLong, SteeringError, not_finite
from inspect_steering.formats.protocol import Projection
from inspect_steering.injection import Injection, resolve_layers
from inspect_steering.models.adapter import Adapter
from inspect_steering.provider.job import Job, PreparedJob
from inspect_steering.provider.outputs import model_output, too_long_output
from inspect_steering.provider.rereading import reread
from inspect_steering.vectors.probes import probe_edit, probe_layer
from inspect_steering.vectors.receipts import receipt
from inspect_steering.vectors.steering import Steering, steering_for

# Fluency and drift are quicker in a batch, so a finished reply waits this long for others.
COMPARISON_WAIT_SECONDS = 10

JobResult = tuple[Job, ModelOutput | Exception]


class Runner:
    """Accepts jobs at any time, and yields each result when it is ready. Callers hold the engine's lock."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.scheduler = engine.scheduler(keeps_prefixes=True)
        self._running: dict[Reply, tuple[PreparedJob, AdapterFiles | None]] = {}
        self._to_compare: list[Reply] = []
        self._compare_at = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def add(self, jobs: Sequence[Job]) -> Iterator[JobResult]:
        """Schedule the jobs, and yield the results of those that cannot run."""
        engine = self._engine
        steerings = {
            base: steering_for(engine if base == engine.base else get_engine(base))
            for base in {job.base for job in jobs}
        }
        files_of = cache(partial(_adapter_files, engine))
        # A bad adapter or injection is found again below, where it fails its own call alone.
        # Adapters come first, since vLLM would have to start again to make room for one.
        for adapter in dict.fromkeys(job.adapter for job in jobs):
            with suppress(Exception):
                files_of(adapter)
        for base, steering in steerings.items():
            with suppress(SteeringError):
                steering.prepare(each for job in jobs if job.base == base for each in job.call.injections)
        for job in jobs:
            try:
                prepared, files = _prepare(engine, steerings[job.base], job), files_of(job.adapter)
                self.scheduler.add(reply := Reply(prepared.request), files)
                self._running[reply] = prepared, files
            except PromptTooLong as error:
                yield job, too_long_output(job, error)
            except Exception as error:
                yield job, error

    def cancel(self, jobs: Collection[Job]) -> None:
        for reply in [reply for reply, (prepared, _) in self._running.items() if prepared.job in jobs]:
            self.scheduler.cancel(reply)
            del self._running[reply]

    def step(self) -> Iterator[JobResult]:
        for reply in self.scheduler.step():
            readouts = reply.request.readouts
            if (readouts.fluency or readouts.drift) and reply.ended not in ("not_finite", "error"):
                if not self._to_compare:
                    self._compare_at = time.monotonic() + COMPARISON_WAIT_SECONDS
                self._to_compare.append(reply)
            else:
                yield self._outcome(reply)
        if self._to_compare and (not self.scheduler.is_running or time.monotonic() > self._compare_at):
            replies, self._to_compare = [each for each in self._to_compare if each in self._running], []
            for files in {self._running[reply][1] for reply in replies}:
                self._compare([reply for reply in replies if self._running[reply][1] == files], files)
            yield from map(self._outcome, replies)

    def _compare(self, replies: list[Reply], files: AdapterFiles | None) -> None:
        """Fill in the readings that take a second pass over the whole reply."""
        engine = self._engine
        try:
            engine.adapters.switch_to(files and engine.adapters.load(*files))
            asked = [reply for reply in replies if reply.request.readouts.fluency]
            for reply, value in zip(asked, fluency(engine, asked), strict=True):
                reply.readings.fluency = value
            asked = [reply for reply in replies if reply.request.readouts.drift]
            for reply, pair in zip(asked, drift(engine, [reply.request for reply in asked]), strict=True):
                reply.readings.drift, reply.readings.same_next_token = pair
            return
        except Exception as error:
            if len(replies) == 1:
                replies[0].error = error
                return
        self._compare(replies[: len(replies) // 2], files)
        self._compare(replies[len(replies) // 2 :], files)

    def _outcome(self, reply: Reply) -> JobResult:
        prepared, _ = self._running.pop(reply)
        if reply.error:
            return prepared.job, reply.error
        if reply.ended == "not_finite" or not (done := receipt(reply.row, prepared.steered)).is_finite:
            return prepared.job, not_finite(self._engine.dtype)
        _add_projections(prepared, reply)
        return prepared.job, model_output(self._engine, prepared, reply, done)


def _adapter_files(engine: Engine, adapter: Adapter | None) -> AdapterFiles | None:
    if adapter is None:
        return None
    engine.load_adapter(adapter)
    return adapter.folder, adapter.version()


def _prepare(engine: Engine, steering: Steering, job: Job) -> PreparedJob:
    chat = engine.chat.with_options(job.template_options)
    prompt = chat.prompt(job.messages, job.tools)
    tokens, passage, readouts = prompt.tokens, None, job.call.readouts
    if not job.call.rereading:
        engine.require_fits(len(tokens))
    steered = [steering.steered(injection, prompt) for injection in job.call.injections]
    if job.call.rereading:
        tokens, steered, passage = reread(chat, job, job.call.rereading, prompt, steered, engine.context)
    starts_turn = job.messages[-1]["role"] != "assistant"
    continuations = tuple(tuple(chat.reply(text, starts_turn)) for text in readouts.continuations)
    if not all(readouts.continuations):
        raise SteeringError("A continuation is empty.")
    engine.require_fits(len(tokens) + max(map(len, continuations), default=1) - 1)
    layer = readouts.features
    if isinstance(layer, Injection):
        layer = (max(steering.layers(layer)) + engine.block_count) // 2
    if layer is not None:
        resolve_layers(layer, engine.block_count)
    edits = tuple(edit for each in steered for edit in each.edits)
    # A text that is read again has its probe on every token, so that later calls find those in the prefix cache.
    edits += tuple(
        probe_edit(
            steering,
            probe,
            probe_layer(probe, engine.block_count, engine.width),
            0 if passage else len(tokens),
        )
        for probe in readouts.probes
    )
    readouts = readouts.model_copy(update={"features": layer})
    lead = tuple(chat.lead_tokens) if starts_turn else ()
    reads_last = bool(readouts.probes) and not passage
    request = Request(
        tokens, edits, job.decoding, readouts, continuations, lead, prompt.in_reasoning, reads_last
    )
    return PreparedJob(job, chat, request, steered, (*prompt.notes, *job.notes), passage)


def _add_projections(prepared: PreparedJob, reply: Reply) -> None:
    """None are given for a reply whose row is not just its text, as when a stop sequence cut it."""
    row, passage, probes = reply.row, prepared.passage, prepared.request.readouts.probes
    if not probes:
        return
    written = row.tokens[len(prepared.request.prompt) :]
    if not passage and prepared.chat.decode(written) != reply.text:
        return
    first = len(row.tokens) - len(passage.tokens if passage else written)
    reply.readings.passage, reply.readings.projections = passage, {}
    for number, probe in enumerate(probes, len(row.edits) - len(probes)):
        positions, measures = row.measured(number)
        if len(scores := measures[positions >= first, 2]) != len(row.tokens) - first:
            raise RuntimeError("A probe did not read every token.")
        reply.readings.projections[probe.key] = Projection(
            layer=row.edits[number].layer, scores=scores.tolist()
        )
