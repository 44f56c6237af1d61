"""One reason not to clear a model, and the remedies that several of them share."""

from dataclasses import dataclass

STRONGER = "run higher `--strengths`, where a real signal would pass the margin"
WEAKER = "run lower `--strengths` or another `--layer`, where the injection disturbs less"
ELSEWHERE = "run other `--concepts` and another `--layer`, to see whether any injection does that"


@dataclass(frozen=True)
class Doubt:
    """`is_missing` marks evidence that nobody has seen, without which no gate is passed."""

    text: str
    remedy: str
    is_missing: bool = False
