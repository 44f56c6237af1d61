"""Going on with a run that was begun when `broad` had the values that `single_turn` has now."""

import logging
from pathlib import Path
from typing import Any

from inspect_steering.card import read_card
from inspect_steering.files.settings import read_json
from inspect_steering.files.workspace import REQUEST_FILE
from inspect_steering.training.recipe import Recipe, load_recipe

logger = logging.getLogger(__name__)


def work_folder(adapter: Path) -> Path:
    return adapter.with_name(f"{adapter.name}.training")


def as_begun(recipe: Recipe, adapter: Path) -> Recipe:
    """The recipe that the folder's run has, if it differs from this one only as `single_turn` does from `broad`."""
    if not (stored := _stored_recipe(adapter)) or not recipe.batch.conversations:
        return recipe
    begun = Recipe.model_validate({key: value for key, value in stored.items() if key in Recipe.model_fields})
    values = map(_flattened, (recipe, begun, load_recipe("broad"), load_recipe("single_turn")))
    asked, had, present, former = values
    changed = {key for key in asked | had if asked.get(key) != had.get(key)}
    if begun.batch.conversations or any(
        (asked.get(key), had.get(key)) != (present.get(key), former.get(key)) for key in changed
    ):
        return recipe
    logger.warning(
        "%s was begun with no conversations among its examples, and stays so. To train on those, choose another --out.",
        adapter,
    )
    return begun


def _stored_recipe(adapter: Path) -> dict[str, Any] | None:
    if adapter.is_dir() and (card := read_card(adapter)):
        return card.settings if card.request else None
    record = work_folder(adapter) / REQUEST_FILE
    return read_json(record).get("recipe") if record.exists() else None


def _flattened(recipe: Recipe) -> dict[str, Any]:
    return recipe.model_dump(exclude={"batch"}) | {f"batch.{key}": value for key, value in recipe.batch}
