"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class SteeringError(ValueError):
    """A setting, file or trial that cannot give a trustworthy result. The message says what to change."""


class PromptTooLong(SteeringError):
    """A prompt does not fit in the model's context."""


class NothingToSteer(SteeringError):
    """A task or a training run has none of the tokens that the steering is for."""


class WriteError(SteeringError, OSError):
    """A file could not be written, as on a full or read-only disk."""


def one_of(given: object, allowed: Iterable[str], most: int = 20) -> str:
    """The end of an error message: the nearest allowed name, then the allowed names."""
    names = list(map(str, allowed))
    nearest = get_close_matches(str(given), names, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return f"{hint}Allowed: {', '.join(names[:most])}{more}."


def not_finite(dtype: object) -> SteeringError:
    return SteeringError(
        f"The model's values are not finite in {dtype}. Lower the strength, or use -M dtype=bfloat16 or float32."
    )


def several_streams(model: str) -> SteeringError:
    return SteeringError(
        f"{model} cannot be steered: it has several residual streams between its blocks, and an injection is "
        "defined for one."
    )
