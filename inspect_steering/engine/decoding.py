"""Adding the next token to replies, and telling when each has ended."""

import math
from collections.abc import Callable, Sequence

from torch import Tensor

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.loops import LOOP_TOKENS, LoopWatch
from inspect_steering.engine.replies import Reply, TokenLogprob
from inspect_steering.engine.rows import joined
from inspect_steering.engine.sampling import choose, penalised
from inspect_steering.models.chat.reading import ReasoningWatch


def extend(
    engine: Engine,
    replies: Sequence[Reply],
    logits: Tensor,
    accept: Callable[[Tensor], list[int]],
) -> None:
    """Give each reply the token that its row of `logits` leads to. `accept` fetches them from the device."""
    if engine.suppressed:
        logits[:, engine.suppressed] = -math.inf
    for index, reply in enumerate(replies):
        if engine.suppressed_at_first and not reply.tokens:
            logits[index, engine.suppressed_at_first] = -math.inf
    decodings = [reply.request.decoding for reply in replies]
    seen = [reply.row.tokens for reply in replies]
    tokens = accept(
        choose(penalised(logits, decodings, seen), decodings, [reply.draw() for reply in replies])
    )
    logprobs = [
        _logprob(logits[index], token, each.top_logprobs) if each.logprobs else None
        for index, (each, token) in enumerate(zip(decodings, tokens, strict=True))
    ]
    for reply, token, logprob in zip(replies, tokens, logprobs, strict=True):
        if token < 0 or not (reply.tokens or reply.readings.is_finite):
            reply.ended = "not_finite"
            continue
        append(engine, reply, token, logprob)


def _logprob(logits: Tensor, token: int, alternatives: int) -> TokenLogprob:
    logprobs = logits.float().log_softmax(dim=0)
    values, tokens = logprobs.topk(min(alternatives, int(logprobs.isfinite().sum())))
    return TokenLogprob(logprobs[token].item(), list(zip(tokens.tolist(), values.tolist(), strict=True)))


def append(engine: Engine, reply: Reply, token: int, logprob: TokenLogprob | None) -> None:
    """Give the reply a token, and end it if that is its last."""
    if reply.ending:
        reply.ended = reply.ending
        return
    decoding = reply.request.decoding
    reply.tokens.append(token)
    if logprob:
        reply.logprobs.append(logprob)
    if decoding.reasoning_tokens and len(reply.tokens) >= reply.limit:
        reply.limit = _limit_after_reasoning(engine, reply)
    if token in engine.chat.end_tokens:
        reply.ended = "stop"
    elif _answer_loops(engine, reply):
        reply.ended = "loop"
    elif len(reply.tokens) >= reply.limit:
        reply.ended = "max_tokens"
    elif len(reply.row.tokens) >= engine.context:
        reply.ended = "model_length"
    else:
        _add_to_row(engine, reply)
    # A model with no chat template goes on to write the user's next turn.
    stops = (*decoding.stop_seqs, "\nUser:") if engine.chat.is_plain else decoding.stop_seqs
    if reply.ended or (stops and _may_have_stopped(engine, reply, stops)):
        reply.text = engine.chat.decode(reply.tokens)
        if cuts := [reply.text.index(stop) for stop in stops if stop and stop in reply.text]:
            reply.text, reply.ended = reply.text[: min(cuts)], "stop"
    has_room = len(reply.row.tokens) < engine.context
    if reply.request.reads_last_token and reply.ended in ("max_tokens", "loop") and has_room:
        reply.ending, reply.ended = reply.ended, None
        _add_to_row(engine, reply)


def _add_to_row(engine: Engine, reply: Reply) -> None:
    reply.row.tokens.append(reply.tokens[-1])
    if reply.request.edits_reasoning:
        _mark_reasoning(engine, reply)


def _answer_loops(engine: Engine, reply: Reply) -> bool:
    """Whether the answer is looping. Reasoning is exempt: it often repeats itself and still gets there."""
    if not (reply.loop_watch and reply.loop_watch.loops_with(engine.chat.token_text(reply.tokens[-1]))):
        return False
    reply.loop_watch = LoopWatch()
    read = engine.chat.read(engine.chat.decode(reply.tokens), reply.request.in_reasoning)
    return len(engine.chat.tokenizer.encode(read.answer, add_special_tokens=False)) >= LOOP_TOKENS


def _mark_reasoning(engine: Engine, reply: Reply) -> None:
    row, chat = reply.row, engine.chat
    watch = reply.reasoning_watch or ReasoningWatch(chat.layout, chat.decode, reply.request.in_reasoning)
    reply.reasoning_watch = watch
    if watch.is_reasoning(reply.tokens):
        row.reasoning = joined([*row.reasoning, range(len(row.tokens) - 1, len(row.tokens))])


def _may_have_stopped(engine: Engine, reply: Reply, stops: Sequence[str]) -> bool:
    """Whether a stop sequence is in the last few tokens. It spans at most one token for each byte."""
    tail = engine.chat.decode(reply.tokens[-2 - max(len(stop.encode()) for stop in stops) :])
    return any(stop and stop in tail for stop in stops)


def _limit_after_reasoning(engine: Engine, reply: Reply) -> int:
    """The reply's new token limit, once it has reached the current one.

    It rises by at most `max_tokens` at a time, so that the answer is checked before it can pass its own
    limit.
    """
    decoding, written = reply.request.decoding, len(reply.tokens)
    read = engine.chat.read(engine.chat.decode(reply.tokens), reply.request.in_reasoning)
    if read.is_unanswered:
        return min(written + decoding.max_tokens, decoding.reasoning_tokens)
    if not (read.reasoning or engine.chat.lead_tokens):
        return decoding.max_tokens
    answered = len(engine.chat.tokenizer.encode(read.answer, add_special_tokens=False))
    return min(written + decoding.max_tokens - answered, decoding.most_tokens)
