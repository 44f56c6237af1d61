"""Which tokens of a prompt, and of the reply to come, an injection edits."""

from collections.abc import Sequence

from inspect_steering.engine.rows import ENDLESS, Selection, joined, within
from inspect_steering.errors import SteeringError
from inspect_steering.injection import PARTS, Injection, chosen_messages
from inspect_steering.inputs.fields import tidy
from inspect_steering.models.chat.chat import Prompt
from inspect_steering.models.chat.locating import Located, TokenMap


def select(injection: Injection, prompt: Prompt) -> Selection:
    """The tokens that an injection edits. There may be none, if its message comes only in a later turn."""
    length = len(prompt.tokens)
    if injection.is_span:
        return Selection.span(*injection.span(length))
    token_map = prompt.token_map()
    *earlier, reply = token_map.messages
    turns = [*earlier, Located("assistant", range(reply.tokens.start, ENDLESS), reply.reasoning)]
    numbers = chosen_messages(injection.messages, token_map.given, len(turns))
    chosen = [turns[number] for number in numbers]
    runs: list[range] = []
    for name in injection.positions:
        if name in PARTS:
            runs += (run for turn in chosen for run in _part(turn, str(name)))
            continue
        span = Selection.span(*Injection(noise=0, position=name).span(length)).runs[0]
        runs += within(_own_tokens(chosen), span.start, span.stop) if injection.messages else [span]
    if injection.text is not None:
        return Selection(_last_occurrence(injection.text, joined(runs), token_map))
    return Selection(joined(runs), "reasoning" in injection.positions and len(turns) - 1 in numbers)


def _part(turn: Located, name: str) -> list[range]:
    if name == "reasoning":
        return [turn.reasoning]
    if name == "reply_start" and turn.role == "assistant":
        return [range(max(0, turn.tokens.start - 1), turn.tokens.start)]
    if name != turn.role:
        return []
    # The token before a reply's text is the one at which its first token is chosen.
    return [range(max(0, turn.tokens.start - (name == "assistant")), turn.tokens.stop), turn.moved]


def _own_tokens(turns: Sequence[Located]) -> list[range]:
    return [run for turn in turns for run in (turn.tokens, turn.moved)]


def _last_occurrence(text: str, runs: Sequence[range], token_map: TokenMap) -> tuple[range, ...]:
    """The tokens of the last occurrence of `text` within `runs`.

    One in a message is preferred to one in the template's own markup, such as "user".
    """
    # Prompts from a file are tidied as they are read.
    if not (occurrences := token_map.occurrences(text) or token_map.occurrences(tidy(text))):
        raise SteeringError(f"The injection's text {text!r:.80} does not occur in the prompt.")
    own = _own_tokens(token_map.messages)
    in_template: tuple[range, ...] = ()
    for found in occurrences:
        if part := tuple(within(runs, found.start, found.stop)):
            if within(own, found.start, found.stop):
                return part
            in_template = in_template or part
    return in_template
