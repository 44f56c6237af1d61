"""Writing a trained adapter: a plain PEFT folder, with `steering_card.json` and a README for the Hub."""

from dataclasses import replace
from pathlib import Path

from jinja2 import Template
from peft import LoraConfig
from safetensors.torch import save
from torch import Tensor

from inspect_steering.files.storage import atomic
from inspect_steering.formats.card import CARD_FILE, Card
from inspect_steering.models.adapter import TEMPLATE_FILE, WEIGHT_FILES
from inspect_steering.training.prompts import DATA


def export_adapter(
    out: Path, config: LoraConfig, weights: dict[str, Tensor], card: Card, chat_template: str | None
) -> None:
    is_local = str(card.revision).startswith("files-")
    template = Template((DATA / "model_card.md.jinja").read_text(encoding="utf-8"), trim_blocks=True)
    model_card = template.render(card=card, kept=card.kept, base=card.base_model, is_local=is_local)
    with atomic(out) as folder:
        replace(config, base_model_name_or_path=card.base_model, inference_mode=True).save_pretrained(
            str(folder)
        )
        (folder / WEIGHT_FILES[0]).write_bytes(save(weights, {"format": "pt"}))
        (folder / CARD_FILE).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if chat_template:
            (folder / TEMPLATE_FILE).write_text(chat_template, encoding="utf-8")
        (folder / "README.md").write_text(model_card + "\n", encoding="utf-8")
