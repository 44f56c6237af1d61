"""The conversations that can be replayed, and the steering of their turns alone."""

import logging
from collections import Counter
from collections.abc import Sequence

from inspect_steering.errors import NothingToSteer, SteeringError
from inspect_steering.injection import Injection, chosen_messages
from inspect_steering.inputs.staging import Message, can_steer
from inspect_steering.inputs.transcripts import MESSAGES, Conversation, read_conversations

logger = logging.getLogger(__name__)

# The tokens of earlier turns that these positions edited when those turns were written.
IN_EARLIER_TURNS = {"final": "reply_start", "persistent": "assistant", "prompt": "all"}
# Past this share, a verdict on the rest would not speak for the file.
MOST_LEFT_OUT = 0.1


def replayable(path: str, turn: int, injections: Sequence[Injection]) -> list[Conversation]:
    """The distinct conversations as far as `turn`. A few that cannot be used are left out, and counted."""
    if type(turn) is not int or turn == 0:
        raise SteeringError(f"turn is {turn!r}. Allowed: a reply's number, from 1 or from -1 at the end.")
    kept, causes = {}, Counter[str]()
    for whole in (given := read_conversations(path)):
        if (conversation := whole.until(turn)) is None:
            causes["no reply" if abs(turn) == 1 else f"fewer than {abs(turn)} replies"] += 1
        elif not conversation.is_text:
            causes["content other than text"] += 1
        elif not _has_tokens_for(conversation, injections):
            causes["none of the tokens to steer"] += 1
        else:
            kept[repr(conversation)] = conversation
    left_out = "".join(f" {count:,} with {cause}." for cause, count in causes.items())
    if not kept:
        raise NothingToSteer(f"{path} has no conversation to replay.{left_out}")
    if causes.total() > MOST_LEFT_OUT * len(given):
        raise NothingToSteer(
            f"Of the {len(given):,} conversations in {path}, over {MOST_LEFT_OUT:.0%} cannot be replayed.{left_out} "
            "Choose another `turn` or position, or give a file without those."
        )
    if causes:
        logger.warning("Conversations of %s that are left out:%s", path, left_out)
    return list(kept.values())


def _turns(conversation: Conversation) -> list[Message]:
    return [
        {"role": each.role, "content": each.text} for each in MESSAGES.validate_python(conversation.messages)
    ]


def _has_tokens_for(conversation: Conversation, injections: Sequence[Injection]) -> bool:
    turns = [*_turns(conversation), {"role": "user", "content": "?"}]
    return all(can_steer(turns, each) for each in injections)


def can_be_rewritten(conversation: Conversation, injections: Sequence[Injection]) -> bool:
    """Whether the model can write the conversation's last reply again, under the steering."""
    earlier = _turns(conversation)[: conversation.replies[-1]]
    follows_a_prompt = bool(earlier) and earlier[-1]["role"] in ("user", "tool")
    return follows_a_prompt and all(can_steer(earlier, each) for each in injections)


def stopped(injections: Sequence[Injection], conversation: Conversation) -> tuple[Injection, ...]:
    """The same steering on the conversation and not on the question. Empty if it would edit nothing there."""
    count, earlier = len(conversation.messages), []
    for each in injections:
        # A token's index may lie in the question, and templates drop the reasoning of earlier turns.
        names = [
            IN_EARLIER_TURNS.get(name, name)
            for name in each.positions
            if isinstance(name, str) and name != "reasoning"
        ]
        numbers = chosen_messages(each.messages, conversation.replies[-1], count)
        if not (names and numbers):
            return ()
        earlier.append(each.replace(position=names if names[1:] else names[0], messages=numbers))
    return tuple(earlier) if _has_tokens_for(conversation, earlier) else ()
