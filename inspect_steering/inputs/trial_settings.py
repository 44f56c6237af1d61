"""The user's settings for the trials, as one value."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.settings import validated
from inspect_steering.injection import (
    GivenInjections,
    Site,
    as_fields,
    as_injections,
)

Concepts = str | Sequence[str] | None
Strengths = float | Sequence[float] | None
Layers = int | Sequence[int] | str | None
Positions = str | int | Sequence[str]


# The settings that say what to inject, where and how.
STEERING = (
    "concepts",
    "strengths",
    "vectors",
    "method",
    "layer",
    "position",
    "scale",
    "injection",
    "multiples",
)
# The settings that say what to ask.
ASKING = ("prompts", "controls", "trials", "look")


@dataclass(frozen=True)
class TrialSettings:
    """The arguments of `steering_detection` and `steering_in_context`. None means the default.

    Attributes:
        max_tokens: The limit of each answer, in place of the tasks' own.
        reasoning_tokens: The limit of the reasoning before it.
    """

    concepts: Concepts = None
    strengths: Strengths = None
    vectors: str | None = None
    method: str | None = None
    layer: Layers = None
    position: Positions | None = None
    scale: str | None = None
    injection: GivenInjections | None = None
    multiples: Strengths = None
    prompts: str | Sequence[Any] | None = None
    controls: str | Sequence[str] | None = None
    trials: int | None = None
    look: int | None = None
    transcripts: str | Path | None = None
    turn: int | None = None
    afterwards: bool | None = None
    max_tokens: int | None = None
    reasoning_tokens: int | None = None

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """Build from a user's keyword arguments. Raises on one that is unknown or invalid."""
        known = [each.name for each in fields(cls)]
        for name in settings.keys() - set(known):
            raise SteeringError(f"Unknown setting {name!r}. {one_of(name, known)}")
        for name in ("max_tokens", "reasoning_tokens"):
            if (limit := settings.get(name)) is not None and limit < 1:
                raise SteeringError(f"{name} is {limit}. Allowed: 1 or more.")
        if settings.get("turn") is not None and settings.get("transcripts") is None:
            raise SteeringError("`turn` needs `transcripts`. Give those too.")
        # A log keeps a task's arguments, so they must be plain data.
        if isinstance(injection := settings.get("injection"), Path):
            settings["injection"] = str(injection)
        elif not isinstance(injection, str | None):
            settings["injection"] = as_fields(as_injections(injection))
        return cls(**settings)

    def given(self, *names: str) -> dict[str, Any]:
        """The settings among `names` that are set, as keyword arguments. With no names, all that are set."""
        return {name: value for name in names or vars(self) if (value := getattr(self, name)) is not None}

    @property
    def site(self) -> Site:
        return validated(Site, self.given(*Site.model_fields), "task settings")
