"""Recipes: validated YAML files that say what to train on, and how."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from inspect_steering.errors import SteeringError, one_of
from inspect_steering.files.paths import existing_file, user_path
from inspect_steering.files.settings import Settings, read_yaml, validated
from inspect_steering.formats.migrations import with_recipe_keys
from inspect_steering.injection import Layer, Method, Position, PositionName, Scale, Site, allowing
from inspect_steering.inputs.lists import MAX_ENTRIES

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.yaml"))}

Share = Annotated[float, Field(ge=0, le=1)]
# Such a key is stored only when it is set, so that adding it changed no existing card or hash.
_IF_USED = Field(exclude_if=lambda value: not value)
Objective = Literal["detection", "paper", "shuffled", "sandbagging", "honesty"]


class _Stored(Settings):
    """Stores some keys under their older names, because a finished adapter is recognised by a hash of them."""

    model_config = ConfigDict(serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, given: Any) -> Any:
        return with_recipe_keys(given)


class Lora(Settings):
    rank: PositiveInt
    alpha: PositiveInt
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    modules: Literal["attention", "all"]
    blocks: Annotated[
        Literal["above", "all"] | Annotated[float, Field(gt=0, lt=1)],
        allowing("above, all, or the share of blocks at the top, such as 0.4"),
    ]
    below: Annotated[NonNegativeInt, _IF_USED] = 0


class Sites(Settings):
    """Where else to inject, beside the recipe's own layer and position."""

    depths: tuple[Share, Share]
    layers_at_once: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (1,)
    positions: Annotated[tuple[PositionName, ...], Field(min_length=1)] = ("final",)
    strengths: Annotated[tuple[float, ...], _IF_USED] = ()
    concepts: PositiveInt = 1000

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if self.depths[0] > self.depths[1]:
            raise ValueError(f"`depths` is {list(self.depths)}. Give the lower one first")
        if lacking := {"system", "tool", "reasoning"} & set(self.positions):
            raise ValueError(f"drawn prompts have no tokens for position {min(lacking)}")
        return self

    def layers(self, blocks: int) -> range:
        """The layers between `depths`. The last block is left out, since no later block could notice it."""
        low, high = (max(0, min(round(depth * blocks), blocks - 2)) for depth in self.depths)
        return range(low, high + 1)


class Batch(_Stored):
    """How many examples of each kind a step has. `injected`, `naming` and `noise` count for each of `prompts`."""

    prompts: PositiveInt
    injected: PositiveInt = 1
    naming: NonNegativeInt = 0
    noise: NonNegativeInt = 0
    decision_prompts: NonNegativeInt = Field(0, serialization_alias="deciding")
    ordinary: NonNegativeInt = 0
    whole_openings: Annotated[bool, _IF_USED] = False
    chats: NonNegativeInt = 0
    conversations: Annotated[NonNegativeInt, _IF_USED] = 0
    ended: Annotated[NonNegativeInt, _IF_USED] = 0
    elsewhere: Annotated[NonNegativeInt, _IF_USED] = 0
    yes_or_no: Annotated[NonNegativeInt, _IF_USED] = 0
    clean_weight: PositiveFloat = 1.0
    ordinary_weight: PositiveFloat = 1.0
    whole_answers: Annotated[float, Field(gt=0, le=1)] = 1.0


class Recipe(_Stored):
    """Every field is explained in docs/training.md."""

    name: str
    objective: Objective = Field(serialization_alias="teaches")
    seed: NonNegativeInt = 0
    concepts: Annotated[int | str | tuple[str, ...], Field(union_mode="left_to_right")]
    long_concepts: Share = 0.0
    prompts: Annotated[int | str, Field(union_mode="left_to_right")]
    free_text: Annotated[bool, _IF_USED] = False
    chats: NonNegativeInt = 0
    methods: dict[Method, Share]
    layer: Layer = None
    position: Position = "final"
    scale: Scale = "relative"
    sites: Annotated[Sites | None, _IF_USED] = None
    strengths: Annotated[tuple[float, ...], Field(min_length=1)]
    lora: Lora
    batch: Batch
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    optimizer: Literal["adamw", "adamw_8bit", "orthogonal"]
    learning_rate: PositiveFloat
    drift_penalty: NonNegativeFloat = Field(0.0, serialization_alias="restraint")
    easy_steps: NonNegativeInt = 0
    warmup: Share = 0.0
    decay: Share = 0.0
    validations: PositiveInt = 5
    keep: Literal["best", "last"] = "best"
    gradient_checkpointing: bool = False
    mixed_precision: bool = False
    random_baseline: Annotated[bool, _IF_USED] = False

    @property
    def site(self) -> Site:
        return Site(layer=self.layer, position=self.position, scale=self.scale)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for key, count in (("concepts", self.concepts), ("prompts", self.prompts)):
            if isinstance(count, int) and not 0 < count <= MAX_ENTRIES:
                raise ValueError(f"`{key}` is {count}. Allowed: 1 to {MAX_ENTRIES:,}, a set's name or a file")
        if not any(self.methods.values()):
            raise ValueError("`methods` needs a share above 0 for last_token or concept_token")
        if self.steps is None and (self.epochs is None or self.objective != "paper"):
            raise ValueError("give `steps`; `epochs` can replace it only with `objective: paper`")
        if self.drift_penalty and self.optimizer != "orthogonal":
            raise ValueError("`drift_penalty` needs `optimizer: orthogonal`. With another, set it to 0")
        if self.batch.chats and not self.chats:
            raise ValueError("`batch.chats` needs `chats` above 0")
        if self.batch.elsewhere and not self.sites:
            raise ValueError("`batch.elsewhere` needs `sites`")
        if self.sites and not (self.batch.elsewhere and self.objective in ("detection", "shuffled")):
            raise ValueError(
                "`sites` needs `batch.elsewhere` and `objective: detection`. Otherwise set it to null"
            )
        if self.batch.ended and not self.batch.conversations:
            raise ValueError("`batch.ended` needs `batch.conversations` above 0")
        return self

    def replace(self, **changes: Any) -> "Recipe":
        """A validated copy. `lora`, `batch` and `sites` may be given in part."""
        return validated(Recipe, _merged(self.model_dump(by_alias=False), changes), f"recipe {self.name}")


def load_recipe(recipe: str | Path) -> Recipe:
    """A built-in recipe by name, or a YAML file. A file may name another under `extends`."""
    return validated(Recipe, _content(str(recipe), user_path("."), ()), f"recipe {recipe}")


def _content(recipe: str, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if recipe not in BUILT_IN and not Path(recipe).suffix:
        raise SteeringError(f"Unknown recipe {recipe!r}. {one_of(recipe, [*BUILT_IN, 'a .yaml file'])}")
    path = BUILT_IN.get(recipe) or existing_file(folder / recipe if (folder / recipe).is_file() else recipe)
    if path in children:
        raise SteeringError(f"The recipe {path} extends itself.")
    own = read_yaml(path)
    if not isinstance(own, dict):
        raise SteeringError(f"The recipe {path} should hold keys and values, such as `extends: broad`.")
    parent = _content(str(own.pop("extends")), path.parent, (*children, path)) if "extends" in own else {}
    return _merged(parent, {"name": path.stem} | own)


def _merged(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    child = with_recipe_keys(child)
    merged = parent | child
    for key in ("lora", "batch", "sites"):
        if isinstance(child.get(key), dict):
            merged[key] = (parent.get(key) or {}) | with_recipe_keys(child[key])
    return merged
