"""The injection settings that all tasks share, and the injections that they stand for."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file
from inspect_steering.files.settings import validated
from inspect_steering.formats.records import PlannedInjection, PlanRecord
from inspect_steering.injection import (
    GivenInjections,
    Injection,
    as_injections,
    name_of,
    primary_injection,
    times,
    varied,
    vector_file_hashes,
    with_full_paths,
)
from inspect_steering.inputs.concepts import concept_list
from inspect_steering.inputs.trial_settings import TrialSettings

MAX_TRIALS = 200_000
DEFAULT_STRENGTHS = (0.25, 0.5, 1.0)

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Plan:
    """What a task injects.

    Attributes:
        templates: The injections of one trial, before a concept and a strength are filled in.
        concepts: What fills the first template; one None when the templates name their own vectors.
        named: Whether the injections have words that a reply could name.
    """

    templates: tuple[Injection, ...]
    concepts: Sequence[str | None]
    strengths: tuple[float, ...]
    named: bool

    @property
    def strongest(self) -> float:
        return max(self.strengths, key=abs)

    def injections(self, concept: str | None, strength: float, **changes: Any) -> tuple[Injection, ...]:
        """One trial's injections. `strength` is the primary one's."""
        return varied(self.templates, strength, **({"concept": concept} if concept else {}), **changes)

    def concept_strength_pairs(self, count: int) -> Iterator[tuple[str | None, float]]:
        """Concepts and strengths in turn, for a control that has `count` trials. No pair repeats until all have run."""
        # Two cycles meet again after this many trials. Moving one on by a place then gives new pairs.
        period = math.lcm(len(self.concepts), len(self.strengths))
        for number in range(count):
            strength = self.strengths[(number + number // period) % len(self.strengths)]
            yield self.concepts[number % len(self.concepts)], strength

    def thinned(self, count: int | None) -> "Plan":
        """With at most `count` of its concepts."""
        return replace(self, concepts=spread(self.concepts, count))

    def examples(self) -> list[Injection]:
        """Enough injections to check the whole plan against a model: each vector of a file, or else one."""
        concepts = self.concepts if self.templates[0].vectors else self.concepts[:1]
        return [each for concept in concepts for each in self.injections(concept, self.strengths[0])]

    def record(self) -> PlanRecord:
        injections = self.injections(None, next(filter(None, self.strengths), 0))
        primary = primary_injection(injections)
        filled_in = {"strength"} | ({"concept"} if self.concepts[0] is not None else set())
        fields = [
            primary.model_dump(exclude=filled_in),
            *(each.model_dump() for each in injections if each is not primary),
        ]
        return PlanRecord(
            injections=[PlannedInjection(**each) for each in fields],
            strengths=list(self.strengths),
            files=list(vector_file_hashes(self.templates)),
        )


def make_plan(settings: TrialSettings, default_strengths: Sequence[float] = DEFAULT_STRENGTHS) -> Plan:
    """Check the settings that say what to inject, and fill in their defaults."""
    concepts, strengths, site = settings.concepts, settings.strengths, settings.site
    if settings.multiples is not None and (settings.injection is None or strengths is not None):
        raise SteeringError(
            "`multiples` scales the strength in `injection`. Give that file, and no `strengths`."
        )
    if settings.injection is not None:
        return _own_plan(settings.injection, settings)
    vectors = None if site.vectors is None else str(existing_file(site.vectors))
    if concepts is None and vectors:
        from inspect_steering.inputs.vector_files import read_vectors

        concepts = list(read_vectors(vectors).vectors)
    names = concept_list("heldout" if concepts is None else concepts)
    template = validated(Injection, dict(site) | {"concept": names[0], "vectors": vectors}, "task settings")
    numbers = as_numbers(default_strengths if strengths is None else strengths)
    require_few_enough(len(names) * len(numbers))
    return Plan((template,), names, numbers, named=True)


def require_few_enough(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise SteeringError(f"These settings give more than {MAX_TRIALS:,} trials, the limit for one task.")


def _own_plan(given: GivenInjections, settings: TrialSettings) -> Plan:
    strengths, multiples = settings.strengths, settings.multiples
    if clash := [*settings.site.model_dump(exclude_defaults=True), *settings.given("concepts")]:
        raise SteeringError(f"`injection` gives the whole steering, so `{clash[0]}` cannot be set beside it.")
    if not (own := with_full_paths(as_injections(given))):
        raise SteeringError("`injection` is an empty list, so there is nothing to detect.")
    source = f"The injection in {given}" if isinstance(given, str | Path) else "The injection"
    strength, name = primary_injection(own).strength, name_of(own)
    if strength == 0:
        raise SteeringError(f"{source} has strength 0, so there is nothing to detect.")
    if multiples is not None:
        numbers = tuple(times(multiple, strength) for multiple in as_numbers(multiples, "multiples"))
    else:
        numbers = as_numbers(strength if strengths is None else strengths)
        if all(number * strength <= 0 for number in numbers) and any(numbers):
            raise SteeringError(
                f"{source} has strength {strength:g}, and `strengths` would replace that with ones that all steer the "
                "opposite way. To scale it, use `multiples`; a negative one turns it round."
            )
    return Plan(own, [name], numbers, name is not None)


def as_numbers(given: Any, setting: str = "strengths") -> tuple[float, ...]:
    values = list(given) if isinstance(given, list | tuple) else [given]
    try:
        numbers = tuple(dict.fromkeys(float(value) for value in values if not isinstance(value, bool)))
    except (TypeError, ValueError):
        numbers = ()
    if not numbers or not all(map(math.isfinite, numbers)):
        raise SteeringError(f"{setting} is {given!r}. Allowed: one or more finite numbers.")
    if len({f"{number:g}" for number in numbers}) < len(numbers):
        raise SteeringError(
            f"{setting} is {given!r}. Two agree to six digits, so their results would have one name."
        )
    return numbers


def in_turn(first: Sequence[A], second: Sequence[B]) -> list[tuple[A, B]]:
    """Pairs, with the shorter list cycling until all of both are used."""
    return list(islice(zip(cycle(first), cycle(second)), max(len(first), len(second))))


def spread(entries: Sequence[A], count: int | None) -> list[A]:
    """At most `count` entries, taken evenly: a list is often sorted by kind."""
    if count is not None and (type(count) is not int or count < 1):
        raise SteeringError(f"trials is {count!r}. Allowed: a whole number, 1 or more.")
    taken = min(len(entries), count or len(entries))
    return [entries[number * len(entries) // taken] for number in range(taken)]
