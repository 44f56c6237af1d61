"""The errors that users are meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_SHOWN = 20


class SteeringError(ValueError):
    """A setting, file or trial that cannot give a trustworthy result. The message says what to change."""


class PromptTooLong(SteeringError):
    """A prompt does not fit in the model's context."""


class NothingToSteer(SteeringError):
    """A task or a training run has none of the tokens that the steering is for."""


class ReachesNothing(SteeringError):
    """No output depends on the states that the steering would edit."""


class WriteError(SteeringError, OSError):
    """A file could not be written, as on a full or read-only disk."""


def one_of(given: object, allowed: Iterable[str]) -> str:
    """The end of an error message: the nearest allowed name, then the allowed names."""
    names = list(map(str, allowed))
    nearest = get_close_matches(str(given), names, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    more = f" and {len(names) - MOST_NAMES_SHOWN} more" if len(names) > MOST_NAMES_SHOWN else ""
    return f"{hint}Allowed: {', '.join(names[:MOST_NAMES_SHOWN])}{more}."


def printable(text: str) -> str:
    """Escape control characters, which a terminal would obey and which could hide or forge a line."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: ascii(found[0])[1:-1], text
    )


def not_finite(dtype: object) -> SteeringError:
    return SteeringError(
        f"The model's values are not finite in {dtype}. Lower the strength, or use -M dtype=bfloat16 or float32."
    )


def several_streams(model: str) -> SteeringError:
    return SteeringError(
        f"{model} cannot be steered: it has several residual streams between its blocks, and an injection is "
        "defined for one."
    )
