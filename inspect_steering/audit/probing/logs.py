"""Scoring every token of a log's transcripts, a few samples at a time."""

import csv
import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, takewhile
from pathlib import Path

from inspect_ai.log import EvalSample, EvalSpec
from inspect_ai.model import ChatMessage, Model

from inspect_steering.audit.probing.pairs import pairs_check
from inspect_steering.console import Bars
from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest
from inspect_steering.files.publishing import public_name
from inspect_steering.files.storage import atomic
from inspect_steering.formats.logs import open_log, sample_batches
from inspect_steering.formats.probing import LogsResult, ProbedSample, ProbedTurn
from inspect_steering.formats.protocol import RECEIPT_KEY, Probe
from inspect_steering.formats.replies import receipt_of, was_too_long, with_prefills_joined
from inspect_steering.models.base import ModelSpec
from inspect_steering.models.names import split_name
from inspect_steering.report.probing.pairs import pairs_sentences
from inspect_steering.report.probing.transcripts import TURN_COLUMNS, turn_rows
from inspect_steering.scorers.reader.remarks import replies_in
from inspect_steering.scorers.rereading import Exchange, read_turns
from inspect_steering.solvers.calls import run_together, steered_model

# A page with more than this is slow to open.
PAGE_SAMPLES, PAGE_TOKENS = 100, 300_000
# The model arguments of a log that change its prompts. Those that load code or weights stay the user's to give.
PROMPT_ARGS = ("instruction", "chat_template", "chat_template_kwargs", "enable_thinking")


def probe_logs(
    folder: Path, base: ModelSpec, probe: Probe, layer: int, files: list[Path], show: bool
) -> LogsResult:
    """Writes `turns.csv` and `tokens.jsonl` as it goes, and keeps only the highest samples."""
    specs, count = {file: open_log(file, header_only=True).eval for file in files}, 0
    highest: list[tuple[float, int, ProbedSample]] = []
    with (
        atomic(folder / "turns.csv") as table_file,
        atomic(folder / "tokens.jsonl") as tokens_file,
        table_file.open("w", encoding="utf-8-sig", newline="") as table,
        tokens_file.open("w", encoding="utf-8") as tokens,
        Bars(show) as bars,
    ):
        (rows := csv.writer(table)).writerow(TURN_COLUMNS)
        planned = sum(
            len(spec.dataset.sample_ids or ()) * (spec.config.epochs or 1) for spec in specs.values()
        )
        for sample in bars.track(_probed(base, probe, specs), planned or None, description="Reading samples"):
            rows.writerows(turn_rows(sample))
            tokens.write(sample.model_dump_json() + "\n")
            count += 1
            heapq.heappush(highest, (-math.inf if sample.score is None else sample.score, -count, sample))
            while highest[1:] and (len(highest) > PAGE_SAMPLES or _tokens(highest) > PAGE_TOKENS):
                heapq.heappop(highest)
        if not count:
            raise SteeringError("These logs have no sample with any text.")
    return LogsResult(
        vectors=Path(probe.vectors).name,
        layer=layer,
        samples=count,
        highest=[sample for *_, sample in sorted(highest, reverse=True)],
        notes=[*dict.fromkeys(_note(base, spec) for spec in specs.values()), *_standing(probe, layer)],
    )


def _standing(probe: Probe, layer: int) -> list[str]:
    """What `probe --pairs` found of the direction at this block."""
    checked = pairs_check(probe.vectors)
    if checked and layer in checked.aurocs:
        return pairs_sentences(checked, layer)
    return [
        f"The direction has not been tried on new pairs at block {layer}. `probe --pairs` chooses a block."
    ]


def _tokens(kept: list[tuple[float, int, ProbedSample]]) -> int:
    return sum(len(turn.tokens) for *_, sample in kept for turn in sample.turns)


def _is_own(base: ModelSpec, model: str) -> bool:
    return model.startswith("steered/") and base.is_named(split_name(model.removeprefix("steered/"))[0])


def _note(base: ModelSpec, spec: EvalSpec) -> str:
    if _is_own(base, spec.model):
        return f"The text was read again through {public_name(base.name)}, which wrote it, under any recorded steering."
    return (
        f"The text is {spec.model}'s, and was read through {public_name(base.name)}. The scores are that local "
        "model's states, and say nothing of the writer's."
    )


def _probed(base: ModelSpec, probe: Probe, specs: dict[Path, EvalSpec]) -> Iterator[ProbedSample]:
    for file, spec in specs.items():
        for batch in sample_batches(file):
            found = run_together(partial(_probe_sample, base, probe, spec, file.name, each) for each in batch)
            yield from (sample for sample in found if sample.turns)


def _reader(base: ModelSpec, spec: EvalSpec, writer: str) -> Model:
    """The model that wrote a call, with its adapter and prompts, if that has our base. Otherwise the bare base."""
    if not _is_own(base, writer):
        return steered_model(base)
    given = {
        name: spec.model_args[name]
        for name in PROMPT_ARGS
        if name in spec.model_args and writer == spec.model
    }
    return steered_model(base, split_name(writer.removeprefix("steered/"))[1], **given)


async def _probe_sample(
    base: ModelSpec, probe: Probe, spec: EvalSpec, log: str, sample: EvalSample
) -> ProbedSample:
    """Each message is read in the first call that had it. So sub-agents count, and turns that were compacted."""
    turns, seen, steered = [], set[str](), False
    for writer, exchange in _exchanges(spec, sample):
        steered |= exchange.receipt.injected
        if exchange.receipt.applied and not _is_own(base, writer):
            raise SteeringError(
                f"{log} was steered on {writer}, so only that model can read it. Give it as --model."
            )
        messages = [*exchange.messages, *filter(None, [exchange.reply])]
        keys = _keys(messages)
        known = len(list(takewhile(seen.__contains__, keys[: len(exchange.messages)])))
        seen.update(keys, _keys(with_prefills_joined(messages)))
        if not messages[known:]:
            continue
        read = exchange if _is_own(base, writer) else exchange.as_text()
        texts = await read_turns(_reader(base, spec, writer), read, probe, len(exchange.messages) - known)
        turns += [
            ProbedTurn(
                role=message.role,
                is_reply=exchange.is_turn and message is exchange.reply,
                tokens=text.tokens,
                scores=text.scores,
            )
            for message, text in zip(messages[known:], texts, strict=True)
            if text.tokens
        ]
    return ProbedSample(log=log, id=str(sample.id), epoch=sample.epoch, steered=steered, turns=turns)


def _keys(messages: Sequence[ChatMessage]) -> list[str]:
    """For each message, a hash of the conversation up to it."""
    return list(accumulate(map(_content, messages), digest, initial=""))[1:]


def _content(message: ChatMessage) -> object:
    calls = message.tool_calls or () if message.role == "assistant" else ()
    return message.role, message.text, [call.id for call in calls]


def _exchanges(spec: EvalSpec, sample: EvalSample) -> Iterator[tuple[str, Exchange]]:
    """Each call with its model's name. Last come any messages that no call was given, such as a tool's result."""
    messages = with_prefills_joined(sample.messages)
    made = [call for call in replies_in(sample.events) if not was_too_long(call.output)]
    # A simulated user's text is read where the model met it.
    if calls := [call for call in made if call.model == spec.model] or made:
        yield from ((call.model, Exchange.of(call)) for call in calls)
        last = Exchange.of(calls[-1])
        read = [*last.messages, *filter(None, [last.reply])]
        if messages[len(read) :] and list(map(_content, messages[: len(read)])) == list(map(_content, read)):
            yield calls[-1].model, replace(last, messages=messages, reply=None)
        return
    if RECEIPT_KEY in (sample.output.metadata or {}) and receipt_of(sample.output).applied:
        raise SteeringError(f"Sample {sample.id} was steered, and its log lacks the events that say how.")
    for number, message in enumerate(messages):
        if message.role == "assistant" and message.source != "input" and number:
            yield spec.model, Exchange(messages[:number], message)
    if messages:
        yield spec.model, Exchange(messages, None)
