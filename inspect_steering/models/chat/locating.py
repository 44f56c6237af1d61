"""Finding each message's tokens in a prompt, whatever the chat template."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from os.path import commonprefix

from inspect_steering.errors import SteeringError
from inspect_steering.models.chat.layout import Layout, usual_marks
from inspect_steering.models.chat.template import Message

# Letters and digits pass through a template's filters, such as `tojson`, unchanged.
_MARK = re.compile(r"Zq(\d+)(opens|closes)Qz")

Render = Callable[[Sequence[Message]], str]


@dataclass(frozen=True)
class Rendered:
    """A prompt's text, and where each of its tokens starts and ends in that.

    Attributes:
        reply_at: Where the reply's own text starts. That is the text's end, unless the reply has been begun.
        turn_ends: The tokens that end a turn.
    """

    text: str
    reply_at: int
    starts: Sequence[int]
    ends: Sequence[int]
    turn_ends: Sequence[int]

    def touching(self, start: int, stop: int) -> range:
        return range(bisect_right(self.ends, start), bisect_left(self.starts, stop) if start < stop else 0)

    def inside(self, start: int, stop: int) -> range:
        return range(bisect_left(self.starts, start), bisect_right(self.ends, stop))


@dataclass(frozen=True)
class Located:
    """One message's tokens. For an assistant's message they include its reasoning and tool calls.

    Attributes:
        moved: An assistant's text, where the template writes it after the results of its calls.
    """

    role: str
    tokens: range
    reasoning: range = range(0)
    moved: range = range(0)


@dataclass(frozen=True)
class TokenMap:
    """Where a conversation stands in its prompt.

    Attributes:
        messages: The last is the reply that is to be written, with the tokens that it has so far.
        given: How many messages the caller gave.
        is_rewritten: The template does not keep an earlier reply, or its prompt, as it was at the time.
    """

    messages: list[Located]
    given: int
    is_rewritten: bool
    rendered: Rendered

    def occurrences(self, text: str) -> list[range]:
        """The tokens of each occurrence, the last one first. A template may have written it as JSON."""
        forms = "|".join(map(re.escape, dict.fromkeys([text, json.dumps(text, ensure_ascii=False)[1:-1]])))
        found = [each.span(1) for each in re.finditer(f"(?=({forms}))", self.rendered.text)]
        return [self.rendered.touching(*span) for span in reversed(found)]


def locate(messages: Sequence[Message], rendered: Rendered, render: Render, layout: Layout) -> TokenMap:
    """Find each message's tokens in `rendered`. `render` gives the prompt's text for any list of messages."""
    text, given = rendered.text, len(messages)
    earlier = messages[:-1] if messages[-1]["role"] == "assistant" else messages
    edges = _edges(messages, text, render)
    found, is_rewritten, done = [], False, 0
    for number, message in enumerate(earlier):
        start, stop = edges.get((number, "opens")), edges.get((number, "closes"))
        if message["role"] == "assistant":
            following = min(
                (at for (other, _), at in edges.items() if other > number), default=rendered.reply_at
            )
            moved = range(0)
            if start is not None and stop is not None and start > following:
                moved, start, stop = rendered.touching(start, stop), None, None
            begins, is_kept = _reply_start(text, done, render, messages[:number])
            start = min(begins, following if start is None else start)
            stop = _reply_stop(rendered, start, stop, following, "tool_calls" in message)
            reasoning = _reasoning(rendered, start, stop, layout)
            is_lost = "reasoning" in message and not reasoning
            is_rewritten |= is_lost or not (is_kept and _is_whole(message, text[start:stop]))
            # An empty reply still has a place, and so a token before it.
            tokens = range(bisect_right(rendered.ends, start), bisect_left(rendered.starts, stop))
            found.append(Located("assistant", tokens, reasoning, moved))
        elif start is not None and stop is not None:
            found.append(Located(message["role"], rendered.touching(start, stop)))
        elif message["content"].strip():
            raise SteeringError(
                f"The chat template changes message {number} so much that its tokens cannot be found. "
                "Steer with `position: all`, or give another template with -M chat_template=FILE."
            )
        else:
            found.append(Located(message["role"], range(0)))
        done = max(done, stop or 0)
    begun = range(bisect_right(rendered.ends, rendered.reply_at), len(rendered.ends))
    found.append(Located("assistant", begun, _reasoning(rendered, rendered.reply_at, len(text), layout)))
    return TokenMap(found, given, is_rewritten, rendered)


def _is_whole(message: Message, written: str) -> bool:
    calls = Counter(call["function"]["name"] for call in message.get("tool_calls", ()))
    return message["content"] in written and all(
        written.count(name) >= count for name, count in calls.items()
    )


def _edges(messages: Sequence[Message], text: str, render: Render) -> dict[tuple[int, str], int]:
    """Where each message's text opens and closes, from a rendering with marks around those texts."""
    # A template that trims a message keeps its marks only if they stand inside the white space.
    for trim in (str, str.strip):
        pieces = _MARK.split(
            render([_marked(message, number, trim) for number, message in enumerate(messages)])
        )
        if (bare := "".join(pieces[::3])) == text:
            break
    places = list(accumulate(map(len, pieces[::3])))[:-1]
    keys = zip(map(int, pieces[1::3]), pieces[2::3], strict=True)
    return dict(zip(keys, places if bare == text else _moved(places, bare, text), strict=True))


def _marked(message: Message, number: int, trim: Callable[[str], str]) -> Message:
    # A message's own text that matches `_MARK` is put in lower case, so that it is not taken for one.
    content = _MARK.sub(lambda found: found[0].lower(), message["content"])
    if not content.strip():
        return message
    core = trim(content)
    return message | {"content": content.replace(core, f"Zq{number}opensQz{core}Zq{number}closesQz", 1)}


def _moved(places: list[int], bare: str, text: str) -> Iterator[int]:
    """Map character offsets in `bare` to offsets in `text`.

    The two differ where a template acts on how a message starts or ends.
    """
    words = [re.findall(r"\w+|\W", each) for each in (bare, text)]
    first = len(commonprefix(words))
    last = len(commonprefix([each[first:][::-1] for each in words]))
    ours, theirs = ([0, *accumulate(map(len, each))] for each in words)
    old, new = (each[first : len(each) - last] for each in words)
    matcher = SequenceMatcher(None, old, new)
    blocks = [(0, 0, first), *((a + first, b + first, size) for a, b, size in matcher.get_matching_blocks())]
    blocks.append((len(words[0]) - last, len(words[1]) - last, last))
    for place in places:
        a, b, size = next(block for block in reversed(blocks) if ours[block[0]] <= place)
        yield min(theirs[b] + place - ours[a], theirs[b + size])


def _reply_start(text: str, done: int, render: Render, before: Sequence[Message]) -> tuple[int, bool]:
    """Where an earlier reply starts, and whether the template still renders its prompt the same way.

    `done` is where the previous message ended.
    """
    try:
        prompt = render(before) if before and before[-1]["role"] != "assistant" else ""
    except SteeringError:
        prompt = ""
    if not prompt:
        return len(text), False
    if text.startswith(prompt):
        return len(prompt), True
    header = prompt.rpartition(text[max(0, done - 16) : done] or "\0")[2]
    return done + len(commonprefix([header, text[done : done + len(header)]])), False


def _reply_stop(rendered: Rendered, start: int, closes: int | None, following: int, has_calls: bool) -> int:
    """Where an earlier reply stops: just before the token that ended its turn."""
    after = max(start, closes or start)
    ends = (rendered.starts[token] for token in rendered.turn_ends)
    return next((at for at in ends if after <= at < following), following if has_calls else after)


def _reasoning(rendered: Rendered, start: int, stop: int, layout: Layout) -> range:
    text = rendered.text
    marks = layout if layout.opener else usual_marks(text[start:stop])
    if marks.is_open(text[:start]):
        first = len(text[:start].rstrip())
    elif opening := marks.opening(text, start):
        first = opening.end()
    else:
        return range(0)
    closes = text.find(marks.closer, first, stop)
    # Some templates write empty reasoning into a reply that had none.
    return (
        range(0)
        if closes >= 0 and not text[first:closes].strip()
        else rendered.inside(first, closes if closes >= 0 else stop)
    )
