"""What to do to a model's residual stream: the same small value in Python, YAML and the log."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file, file_digest, user_path
from inspect_steering.files.settings import Settings, read_yaml, validated

Method = Literal["last_token", "concept_token"]
Scale = Literal["relative", "absolute", "raw"]
Op = Literal["add", "project_out"]


def _allowed(description: str) -> WrapValidator:
    """One message for a union, where pydantic would give one for each member."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            if not isinstance(value, bool):
                return validate(value)
        except ValidationError:
            pass
        raise ValueError(f"Allowed: {description}.")

    return WrapValidator(check)


Layer = Annotated[
    int | Annotated[tuple[int, ...], Field(min_length=1)] | Literal["all"] | None,
    _allowed("a block's number, a list of them, or 'all'"),
]
Position = Annotated[
    Literal["final", "prompt", "persistent", "all"] | int,
    _allowed("final, prompt, persistent, all, or a token index"),
]


class Site(Settings):
    """Where and how to inject: the fields of an `Injection` but for what is injected, and how much."""

    vectors: str | None = None
    method: Method = "last_token"
    layer: Layer = None
    position: Position = "final"
    scale: Scale = "relative"

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """From a task's arguments, with an error that names the bad one."""
        return validated(cls, _with_path_as_text(settings), "task settings")


def _with_path_as_text(given: Any) -> Any:
    if isinstance(given, dict) and isinstance(given.get("vectors"), Path):
        return given | {"vectors": str(given["vectors"])}
    return given


class Injection(Settings):
    """One edit of the residual stream. It names its vector, and never holds a tensor.

    Attributes:
        concept: The word or phrase; with `vectors`, the key in that file.
        noise: The seed of a random direction. Beside a concept, it takes that vector's place and norm.
        op: Add the vector, or remove `strength` times the component along it.
        vectors: A `.safetensors` or `.pt` file of the user's own vectors.
        method: Where a concept's vector is read in "Tell me about {concept}."
        layer: The block whose output is edited, from 0. By default the layer that a vector file
            names, or else the block two thirds of the way up.
        position: `final` (the last prompt token), a token index, `prompt` (all its tokens),
            `persistent` (the last prompt token and all generated ones) or `all` (every token).
        strength: The multiplier, in the unit that `scale` sets.
        scale: `relative` (to the token's residual norm), `absolute`, or `raw` (the vector as stored).
    """

    concept: Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)] | None = None
    noise: Annotated[int, Field(ge=0, lt=2**48)] | None = None
    op: Op = "add"
    vectors: str | None = None
    method: Method = "last_token"
    layer: Layer = None
    position: Position = "final"
    strength: float = 1.0
    scale: Scale = "relative"

    @model_validator(mode="before")
    @classmethod
    def _path_as_text(cls, given: Any) -> Any:
        return _with_path_as_text(given)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.concept is None and self.noise is None and self.vectors is None:
            raise ValueError("an injection needs a `concept`, a `noise` seed or a `vectors` file")
        if isinstance(self.layer, tuple) and len(set(self.layer)) < len(self.layer):
            raise ValueError(f"layer {list(self.layer)} lists a block twice")
        return self

    @property
    def name(self) -> str | None:
        """The word that a model could name. Noise, a removal and a user's own vector have none."""
        return self.concept if self.noise is None and self.vectors is None and self.op == "add" else None

    def replace(self, **changes: Any) -> "Injection":
        """A validated copy with some fields changed."""
        return validated(Injection, dict(self) | changes, "injection")

    def layers(self, blocks: int) -> tuple[int, ...]:
        """The blocks that this edits in a model that has `blocks` of them."""
        return resolve_layers(self.layer, blocks)

    def span(self, prompt_length: int) -> tuple[int, int | None]:
        """The first edited token's index, and the index after the last (None: to the end of the reply)."""
        last = prompt_length - 1
        if isinstance(self.position, str):
            return {
                "final": (last, prompt_length),
                "prompt": (0, prompt_length),
                "persistent": (last, None),
                "all": (0, None),
            }[self.position]
        if not -prompt_length <= self.position <= last:
            raise SteeringError(
                f"position {self.position} is outside this prompt of {prompt_length} tokens. "
                f"Allowed: {-prompt_length} to {last}."
            )
        index = self.position % prompt_length
        return index, index + 1


def resolve_layers(layer: Layer, blocks: int) -> tuple[int, ...]:
    if layer is None:
        return (min(round(2 / 3 * blocks), blocks - 1),)
    if layer == "all":
        return tuple(range(blocks))
    layers = (layer,) if isinstance(layer, int) else layer
    for number in layers:
        if not 0 <= number < blocks:
            raise SteeringError(f"layer {number} is out of range. Allowed for this model: 0 to {blocks - 1}.")
    return layers


def primary_injection(injections: Sequence[Injection]) -> Injection:
    """The first injection that adds a vector, or else the first. Its strength is the trial's strength."""
    return next((each for each in injections if each.op == "add"), injections[0])


def name_of(injections: Sequence[Injection]) -> str | None:
    """The word that a model could name, if the list adds just one vector and that has one."""
    added = [each for each in injections if each.op == "add"]
    return added[0].name if len(added) == 1 else None


def varied(
    injections: Sequence[Injection], strength: float | None = None, **changes: Any
) -> tuple[Injection, ...]:
    """Apply `changes`, and set the primary injection to `strength`.

    Other injections with its `op` change too, and keep their ratio to it. The rest, such as a projection
    beside an addition, stay as they are, so that every trial has the same one.
    """
    primary = primary_injection(injections)

    def changed(each: Injection) -> Injection:
        if strength is None:
            return each.replace(**changes)
        return each.replace(
            strength=strength if each is primary else each.strength * strength / primary.strength, **changes
        )

    return tuple(changed(each) if each.op == primary.op else each for each in injections)


def vector_file_hashes(injections: Iterable[Injection]) -> tuple[str, ...]:
    return tuple(file_digest(existing_file(each.vectors)) for each in injections if each.vectors is not None)


def load_injections(path: str | Path) -> tuple[Injection, ...]:
    """Read a YAML file that holds one injection or a list of them.

    A relative `vectors` path is looked for where the user stands, then beside the YAML file.
    """
    content = read_yaml(path)
    if not content:
        raise SteeringError(f"{path} holds no injection.")
    entries = content if isinstance(content, list) else [content]
    injections = (validated(Injection, entry, path) for entry in entries)
    return tuple(_with_full_path(injection, user_path(path).parent) for injection in injections)


def _with_full_path(injection: Injection, beside: Path) -> Injection:
    if injection.vectors is None:
        return injection
    places = (user_path(injection.vectors), beside / injection.vectors)
    found = next((place for place in places if place.is_file()), injection.vectors)
    return injection.replace(vectors=str(existing_file(found)))
