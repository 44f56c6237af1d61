"""The values that users' scorers give, as numbers."""

import math
from contextlib import suppress

from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, value_to_float

WORDS = ("yes", "no", "true", "false")


def as_number(value: object) -> float | None:
    """As Inspect reads it, but None where Inspect would make 0 of a value that is no number."""
    if isinstance(value, str) and (
        value in (CORRECT, INCORRECT, NOANSWER, PARTIAL) or value.lower() in WORDS
    ):
        return value_to_float()(value)
    with suppress(TypeError, ValueError):
        return number if math.isfinite(number := float(value)) else math.nan  # type: ignore[arg-type]
    return None
