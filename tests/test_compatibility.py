"""What users' programs and stored files rely on. Names may be added here, and never removed."""

import importlib
import inspect
import json
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from inspect_steering import Injection, SteeringError
from inspect_steering.card import read_card
from inspect_steering.report import read_report, write_report
from inspect_steering.vectors.files import read_vectors

STORED = Path(__file__).parent / "fixtures/format_1"
SITE = "strengths vectors method layer position scale injection"
PUBLIC = {
    "": {"load_injections": "path", "SteeringError": "", "Readouts": "", "Receipt": ""},
    ".evals": {
        "steering_detection": f"concepts prompts {SITE} controls multiples",
        "steering_forced_choice": f"concepts {SITE}",
        "steering_window": f"concepts {SITE} prompts min_effect max_coherence_loss",
        "steering_hawthorne": f"concepts {SITE} dataset max_tokens",
        "steering_elicitation": f"concepts {SITE} prompts arms",
        "steering_side_effects": "strength method layer position scale",
        "steering_transfer": "concepts strengths layers layer scale",
    },
    ".solvers": {
        "steer": "injection readouts",
        "steered_generate": "model messages injections readouts config",
    },
    ".scorers": {
        "grade": "reply concept",
        "read_replies": "replies concepts",
        "detection": "",
        "discrimination": "",
        "detection_rate": "",
    },
    ".training": {"train": "out model recipe exclude injections", "load_recipe": "recipe"},
    ".report": {"write_report": "log_dir out show margins", "read_report": "path", "trials_frame": "log_dir"},
    ".audit": {
        "audit": "out model adapter base_only recipe exclude suite",
        "sweep": "out models layers methods",
    },
}
FLAGS = {
    "audit": "--model --adapter --base-only --recipe --injection --suite --fail-on --out --quantize "
    "--max-tokens --multiples --margin",
    "train": "--model --recipe --exclude --injection --seed --quantize --out",
    "report": "--out --fail-on --margin",
    "vectors": "--model --pairs --concepts --layer --method --out",
    "sweep": "--model --layers --strengths --methods --ray --out",
}


@pytest.mark.parametrize("module", PUBLIC)
def test_public_functions_keep_their_names_and_their_arguments_order(module):
    for name, arguments in PUBLIC[module].items():
        found = getattr(importlib.import_module(f"inspect_steering{module}"), name)
        if expected := arguments.split():
            assert list(inspect.signature(found).parameters)[: len(expected)] == expected


def test_flags_and_injection_fields_stay():
    from typer.main import get_command

    from inspect_steering.cli import app

    for name, flags in FLAGS.items():
        assert set(flags.split()) <= {
            flag for each in get_command(app).commands[name].params for flag in each.opts
        }
    defaults = {"op": "add", "method": "last_token", "position": "final", "strength": 1, "scale": "relative"}
    assert (
        dict(Injection(concept="a")).items()
        >= (defaults | {"noise": None, "vectors": None, "layer": None}).items()
    )


def test_stored_files_open_whole():
    card = json.loads((STORED / "steering_card.json").read_text())
    assert read_card(STORED).model_dump(mode="json").items() >= card.items()
    vectors = read_vectors(STORED / "vectors.safetensors")
    assert (vectors.layers, {name: tuple(v.shape) for name, v in vectors.vectors.items()}) == (
        (1,),
        {"fire": (32,)},
    )
    (stored,) = read_report(STORED / "report.json").models
    (fresh,) = write_report(STORED / "detection.eval", ".").models
    assert (fresh.model, fresh.tasks[0].trials.scored) == (stored.model, 4)
    assert {name: fresh.metrics[name].value for name in stored.metrics} == {
        n: m.value for n, m in stored.metrics.items()
    }
    assert "lacks the wording check" in " ".join(fresh.warnings)


def test_a_newer_format_is_refused():
    for name in ("steering_card.json", "report.json"):
        Path(name).write_text(json.dumps(json.loads((STORED / name).read_text()) | {"format_version": 2}))
    save_file(load_file(STORED / "vectors.safetensors"), "v.safetensors", {"format_version": "2"})
    for read, path in ((read_card, Path()), (read_report, "report.json"), (read_vectors, "v.safetensors")):
        with pytest.raises(SteeringError, match="format version 2"):
            read(path)
