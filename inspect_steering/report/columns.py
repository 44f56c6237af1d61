"""The report's columns: one for each model under each set of injection settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath
from typing import Any

from inspect_steering.analysis.models import AuditedModel
from inspect_steering.analysis.runs import Run
from inspect_steering.formats.report import ModelResult
from inspect_steering.models.names import split_name

SETTINGS = ("layer", "method", "position", "messages", "text", "op", "scale")


@dataclass(frozen=True)
class Column:
    """A model, its short name in this report, and its entry in `report.json`."""

    model: AuditedModel
    label: str
    result: ModelResult


def labels(models: Sequence[AuditedModel]) -> list[str]:
    """Short names that still tell the models apart."""
    primaries = [model.primary for model in models]
    judged = [run for model in models for run in model.judged]
    bases = _short_names({split_name(run.model)[0] for run in primaries})
    has_several_places = len({run.analysis.place for run in primaries}) > 1
    settings = list(map(_settings, primaries))
    varied = [key for key in settings[0] if any(each[key] != settings[0][key] for each in settings)]
    found = []
    for run, own in zip(primaries, settings, strict=True):
        base, adapter = split_name(run.model)
        kind = "trained detector" if run.role == "trained" else PurePath(adapter or "").name
        # Among several models, one with no adapter may well be a fine-tune, so it goes by its own name.
        parts = [bases[base], kind] if len(bases) > 1 else [kind or "base"]
        if has_several_places and run.analysis.place:
            parts.append(run.analysis.place)
        parts += [f"{key} {own[key]}" for key in varied]
        if any(other.task == run.task and other.metadata.version != run.metadata.version for other in judged):
            parts.append(f"task version {run.metadata.version}")
        found.append(", ".join(filter(None, parts)))
    return [
        f"{label} ({found[: at + 1].count(label)})" if found.count(label) > 1 else label
        for at, label in enumerate(found)
    ]


def _short_names(names: set[str]) -> dict[str, str]:
    """The ends of the paths, as short as still tells them apart."""
    for length in count(1):
        ends = {name: "/".join(PurePath(name).parts[-length:]) for name in names}
        if len(set(ends.values())) == len(names) or length > max(map(len, names)):
            break
    return ends


def _settings(run: Run) -> dict[str, Any]:
    plan = run.metadata.plan
    site = plan.primary.model_dump(mode="json", exclude_none=True)
    shown = {key: site.get(key, "default") for key in SETTINGS}
    if isinstance(shown["position"], list):
        shown["position"] = "+".join(shown["position"])
    return shown | {"strengths": plan.strengths}
