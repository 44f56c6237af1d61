"""`Injection`: what to do to a model's residual stream, the same in Python, YAML and the log."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import existing_file, file_digest, user_path
from inspect_steering.files.settings import Settings, read_yaml, validated

Method = Literal["last_token", "concept_token"]
Scale = Literal["relative", "absolute", "raw", "mean_norm"]
Op = Literal["add", "project_out", "cap", "floor", "set"]
PositionName = Literal[
    "final", "prompt", "persistent", "all", "system", "user", "assistant", "tool", "reasoning", "reply_start"
]

LEVELLED_OPS = ("cap", "floor", "set")
# The positions that are parts of a conversation.
PARTS = ("system", "user", "assistant", "tool", "reasoning", "reply_start")


def allowing(description: str) -> WrapValidator:
    """A validator that gives one error for a union, where pydantic would give one for each member."""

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
    allowing("a block's number, a list of them, or 'all'"),
]
Position = Annotated[
    PositionName | int | Annotated[tuple[PositionName, ...], Field(min_length=1)],
    allowing(f"{', '.join(get_args(PositionName))}, a list of those, or a token index"),
]
# A stored injection leaves these out unless they are set.
_IF_SET = Field(exclude_if=lambda value: value is None)
Level = Annotated[
    float | Annotated[tuple[float, ...], Field(min_length=1)] | dict[int, float] | None,
    allowing("a number, a list with one for each layer, or layer: number"),
    _IF_SET,
]
Messages = Annotated[
    Annotated[tuple[int, ...], Field(min_length=1)] | None,
    BeforeValidator(lambda given: [given] if isinstance(given, int | str) else given),
    allowing("a list of messages' numbers, from 0 or from the end"),
    _IF_SET,
]
Text = Annotated[Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)] | None, _IF_SET]
FileName = Annotated[str | None, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path)]


class Site(Settings):
    """Where and how to inject: an `Injection`'s fields without the concept and the strength."""

    vectors: FileName = None
    method: Method = "last_token"
    layer: Layer = None
    position: Position = "final"
    scale: Scale = "relative"


class Injection(Settings):
    """One edit of the residual stream. It names its vector, and never holds a tensor.

    Attributes:
        concept: The word or phrase; with `vectors`, the key in that file.
        noise: The seed of a random direction. Beside a concept, it takes that vector's place and norm.
        op: `add` the vector; or move the projection on it, by `strength` times the way, to zero
            (`project_out`), down to `level` (`cap`), up to it (`floor`), or to it (`set`).
        vectors: A `.safetensors` or `.pt` file of the user's own vectors.
        method: Where a concept's vector is read in "Tell me about {concept}."
        layer: The block whose output is edited, from 0. By default the layer that a vector file
            names, or else the block two thirds of the way up.
        position: `final` (the last prompt token), a token index, `prompt` (all its tokens),
            `persistent` (the last prompt token and all generated ones), `all` (every token), `system`,
            `user` or `tool` (those messages' own text), `assistant` (every reply, earlier ones too, with
            the token before it), `reply_start` (that token alone), `reasoning`, or a list of these names.
        strength: The multiplier, in the unit that `scale` sets.
        scale: `relative` (to the token's residual norm), `absolute`, `raw` (the vector as stored), or
            `mean_norm` (one factor for all layers, which gives the middle one its mean residual norm).
        level: For `cap`, `floor` and `set`: one number, one for each layer in order, or layer -> number.
        messages: Narrows `position` to these messages, counted from 0 or from the end.
        text: Narrows `position` to this text's last occurrence. With either, `position` is `all` by default.
    """

    concept: Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True)] | None = None
    noise: Annotated[int, Field(ge=0, lt=2**48)] | None = None
    op: Op = "add"
    vectors: FileName = None
    method: Method = "last_token"
    layer: Layer = None
    position: Position = "final"
    strength: float = 1.0
    scale: Scale = "relative"
    level: Level = None
    messages: Messages = None
    text: Text = None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if isinstance(given, dict) and any(given.get(key) is not None for key in ("messages", "text")):
            given = {"position": "all"} | given
        return given

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.concept is None and self.noise is None and self.vectors is None:
            raise ValueError("an injection needs a `concept`, a `noise` seed or a `vectors` file")
        if isinstance(self.layer, tuple) and len(set(self.layer)) < len(self.layer):
            raise ValueError(f"layer {list(self.layer)} lists a block twice")
        if self.op in LEVELLED_OPS and self.level is None:
            raise ValueError(f"`op: {self.op}` needs a `level`. `inspect-steering level` measures one")
        if self.op not in LEVELLED_OPS and self.level is not None:
            raise ValueError(f"`level` is for {', '.join(LEVELLED_OPS)}, and `op` is {self.op}")
        if self.is_narrowed and (self.position == "final" or isinstance(self.position, int)):
            raise ValueError(
                f"position {self.position} is one token, so `messages` and `text` cannot narrow it"
            )
        return self

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Leave out optional fields that are not set, as the stored form does. Cache keys hash the repr."""
        stored = self.model_dump().keys()
        return ((name, value) for name, value in super().__repr_args__() if name in stored)

    @property
    def positions(self) -> tuple[PositionName | int, ...]:
        return self.position if isinstance(self.position, tuple) else (self.position,)

    @property
    def is_narrowed(self) -> bool:
        return self.messages is not None or self.text is not None

    @property
    def is_span(self) -> bool:
        """Whether the prompt's length alone tells which tokens it edits."""
        return not (self.is_narrowed or isinstance(self.position, tuple) or self.position in PARTS)

    def describe_tokens(self) -> str:
        fields = self.model_dump(mode="json", include={"position", "messages", "text"})
        return ", ".join(f"{key} {value!r:.60}" for key, value in fields.items())

    def levels(self, layers: Sequence[int]) -> list[float]:
        """The level at each of the layers that this edits."""
        if isinstance(self.level, dict):
            if lacking := [layer for layer in layers if layer not in self.level]:
                raise SteeringError(f"`level` has no number for layer {lacking[0]}.")
            return [self.level[layer] for layer in layers]
        if not isinstance(self.level, tuple):
            return [self.level or 0.0] * len(layers)
        if len(self.level) != len(layers):
            raise SteeringError(
                f"`level` has {len(self.level)} numbers, and there are {len(layers)} layers to edit."
            )
        return list(self.level)

    @property
    def name(self) -> str | None:
        """The word that a model could name. Noise, a removal and a user's own vector have none."""
        return self.concept if self.noise is None and self.vectors is None and self.op == "add" else None

    def replace(self, **changes: Any) -> "Injection":
        """A validated copy with some fields changed."""
        kept = dict(self)
        if self.position == "final":
            del kept["position"]
        return validated(Injection, kept | changes, "injection")

    def layers(self, blocks: int) -> tuple[int, ...]:
        """The blocks that this edits in a model that has `blocks` of them."""
        return resolve_layers(self.layer, blocks)

    def span(self, prompt_length: int) -> tuple[int, int | None]:
        """The first edited token's index, and the index after the last (None: to the end of the reply)."""
        last = prompt_length - 1
        if isinstance(self.position, tuple) or not self.is_span:
            raise SteeringError(
                f"The tokens of position {self.position} depend on the messages, so they have no single span."
            )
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


def chosen_messages(numbers: Sequence[int] | None, given: int, turns: int) -> list[int]:
    """Turn an injection's `messages` into indices, dropping those that are out of range.

    Args:
        numbers: The injection's `messages`. None means all.
        given: How many messages the caller gave. Negative numbers count back from there.
        turns: How many turns there are, with the reply that is about to be written.
    """
    if numbers is None:
        return list(range(turns))
    indices = (number if number >= 0 else given + number for number in numbers)
    return [index for index in indices if 0 <= index < turns]


def primary_injection(injections: Sequence[Injection]) -> Injection:
    """The first injection that adds a vector, or else the first. Its strength is the trial's strength."""
    return next((each for each in injections if each.op == "add"), injections[0])


def name_of(injections: Sequence[Injection]) -> str | None:
    """The word that a model could name, if the list adds just one vector and that has one."""
    added = [each for each in injections if each.op == "add"]
    return added[0].name if len(added) == 1 else None


def times(multiple: float, strength: float) -> float:
    """Multiply and round, so that 3 times 0.1 is 0.3 in a log."""
    return float(f"{multiple * strength:.12g}")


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


GivenInjections = str | Path | Injection | dict[str, Any] | Sequence[Injection | dict[str, Any]]


def as_injections(given: GivenInjections) -> tuple[Injection, ...]:
    """Convert a YAML file, an `Injection`, a dict of its fields or a list of those to injections.

    An empty list means no steering.
    """
    if isinstance(given, str | Path):
        return load_injections(given)
    entries = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(entry, Injection | dict) for entry in entries):
        raise SteeringError(
            f"injection is {given!r:.80}. Allowed: a YAML file, an Injection, or a list of Injections."
        )
    return tuple(validated(Injection, entry, "injection") for entry in entries)


def with_full_paths(injections: Iterable[Injection]) -> tuple[Injection, ...]:
    return tuple(_with_full_path(injection, Path()) for injection in injections)


def as_fields(injections: Iterable[Injection]) -> list[dict[str, Any]]:
    """The injections as plain dicts, for a log or a YAML file."""
    return [each.model_dump(mode="json", exclude_defaults=True) for each in injections]


def load_injections(path: str | Path, level: float | None = None) -> tuple[Injection, ...]:
    """Read a YAML file that holds one injection or a list of them.

    A relative `vectors` path is looked for in the working directory, then beside the YAML file.
    If `level` is given, it replaces the level of every `cap`, `floor` and `set`.
    """
    content = read_yaml(path)
    if not content:
        raise SteeringError(f"{path} holds no injection.")
    entries = content if isinstance(content, list) else [content]
    if level is not None:
        entries = [
            each | {"level": level} if isinstance(each, dict) and each.get("op") in LEVELLED_OPS else each
            for each in entries
        ]
    injections = (validated(Injection, entry, path) for entry in entries)
    return tuple(_with_full_path(injection, user_path(path).parent) for injection in injections)


def injections_yaml(injections: Iterable[Injection]) -> str:
    fields = as_fields(injections)
    return yaml.safe_dump(
        fields if fields[1:] else fields[0], allow_unicode=True, sort_keys=False, default_flow_style=None
    )


def _with_full_path(injection: Injection, beside: Path) -> Injection:
    if injection.vectors is None:
        return injection
    places = (user_path(injection.vectors), beside / injection.vectors)
    found = next((place for place in places if place.is_file()), injection.vectors)
    return injection.replace(vectors=str(existing_file(found)))
