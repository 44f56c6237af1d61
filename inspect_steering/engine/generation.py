"""Continuing steered prompts until each one is finished."""

from collections.abc import Sequence

from inspect_steering.engine.engine import Engine
from inspect_steering.engine.replies import Reply
from inspect_steering.engine.request import Request


def generate(engine: Engine, requests: Sequence[Request]) -> list[Reply]:
    """Generate replies with the active adapter. Nothing is cached, since the adapter may be in training."""
    replies, scheduler = [Reply(request) for request in requests], engine.scheduler(keeps_prefixes=False)
    for reply in replies:
        scheduler.add(reply)
    while scheduler.is_busy:
        for reply in scheduler.step():
            if reply.error:
                raise reply.error
    return replies
