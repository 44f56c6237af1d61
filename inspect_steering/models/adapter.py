"""An adapter's files, and whether it belongs to a base. Nothing here loads weights."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from inspect_steering.errors import SteeringError
from inspect_steering.files.paths import digest, file_digest, read_text
from inspect_steering.files.settings import read_json
from inspect_steering.formats.card import CARD_FILE, Card, read_card
from inspect_steering.models.base import ModelSpec, same_signature
from inspect_steering.models.names import locate
from inspect_steering.words import WordSet

CONFIG_FILE = "adapter_config.json"
WEIGHT_FILES = ("adapter_model.safetensors", "adapter_model.bin")
TEMPLATE_FILE, TOKENIZER_FILE = "chat_template.jinja", "tokenizer_config.json"
FILES = (CONFIG_FILE, CARD_FILE, *WEIGHT_FILES, TEMPLATE_FILE, TOKENIZER_FILE)


class Adapter:
    """A PEFT adapter with or without a card: a folder, or `OWNER/REPO[/SUBFOLDER][@REVISION]` on the Hub."""

    def __init__(self, name: str) -> None:
        self.name = locate(name)
        self._read: tuple[str, Card | None, WordSet] | None = None

    @cached_property
    def folder(self) -> Path:
        folder = Path(self.name)
        if not folder.is_dir():
            from huggingface_hub import snapshot_download

            place, _, revision = self.name.partition("@")
            parts = place.split("/")
            patterns = ["/".join([*parts[2:], name]) for name in FILES]
            try:
                snapshot = snapshot_download(
                    "/".join(parts[:2]), revision=revision or None, allow_patterns=patterns
                )
                folder = Path(snapshot, *parts[2:])
            except Exception as error:
                raise SteeringError(
                    f"Cannot find the adapter {self.name!r}. Allowed: a folder, or OWNER/REPO[/SUBFOLDER][@REVISION]. "
                    f"({type(error).__name__})"
                ) from error
        if not (folder / CONFIG_FILE).is_file() or not any(
            (folder / name).is_file() for name in WEIGHT_FILES
        ):
            raise SteeringError(f"{folder} is no PEFT adapter: it needs {CONFIG_FILE} and {WEIGHT_FILES[0]}.")
        return folder

    def version(self) -> str:
        """A hash that changes when the adapter's files do."""
        files = (self.folder / name for name in (CONFIG_FILE, CARD_FILE, *WEIGHT_FILES))
        return digest([file_digest(file) for file in files if file.is_file()])

    def template(self) -> str | None:
        """The chat template that was saved with it, and that it was presumably trained on."""
        if (self.folder / TEMPLATE_FILE).is_file():
            return read_text(self.folder / TEMPLATE_FILE)
        if not (self.folder / TOKENIZER_FILE).is_file():
            return None
        saved = read_json(self.folder / TOKENIZER_FILE).get("chat_template")
        return (
            {each["name"]: each["template"] for each in saved}.get("default")
            if isinstance(saved, list)
            else saved
        )

    @property
    def card(self) -> Card | None:
        return self._card_and_concepts()[0]

    def trained_on(self, concept: str) -> bool | None:
        card, concepts = self._card_and_concepts()
        return None if card is None else concept in concepts

    def require_base(self, base: ModelSpec, signature: Sequence[float] | None = None) -> None:
        """Raise if the adapter was trained on another base.

        The bases are compared by `signature` if the adapter's card has one, and otherwise by name.
        """
        card = self.card
        if card and card.base_signature:
            fits = same_signature(signature or (), card.base_signature)
            trained_on = card.base_model
        else:
            trained_on = card.base_model if card else self._configured_base()
            fits = not trained_on or base.is_named(trained_on)
        if not (fits or base.any_base is True):
            raise SteeringError(
                f"The adapter {self.name} was trained on another base, {trained_on}, and {base.name} is not that "
                "model. Use that base, or if you mean to mix them, -M any_base=true."
            )

    def _configured_base(self) -> str:
        config = read_json(self.folder / CONFIG_FILE)
        if not isinstance(config, dict):
            raise SteeringError(f"{self.folder / CONFIG_FILE} is not a valid PEFT config: it has no keys.")
        return config.get("base_model_name_or_path") or ""

    def _card_and_concepts(self) -> tuple[Card | None, WordSet]:
        version = self.version()
        if self._read is None or self._read[0] != version:
            card = read_card(self.folder)
            self._read = version, card, WordSet(card.train_concepts if card else [])
        return self._read[1:]
