"""What users' programs and stored files rely on. A name leaves only with an upgrade step in CHANGELOG.md.

The names of metrics are pinned by test_recorded_report.py.
"""

import importlib
import inspect
import json
import shutil
from pathlib import Path

import pytest
import yaml
from inspect_ai.model import get_model
from inspect_ai.util import registry_create, registry_info
from safetensors.torch import load_file, save_file

from inspect_steering import Injection, Receipt, SteeringError, scorers
from inspect_steering.files.settings import read_json
from inspect_steering.formats.card import read_card
from inspect_steering.inputs.vector_files import read_vectors
from inspect_steering.report import Report, read_report, write_report
from inspect_steering.training import Recipe, load_recipe

STORED = Path(__file__).parent / "fixtures/format_1"
SCORERS = [
    "detection",
    "forced_choice",
    "window",
    "hawthorne",
    "elicitation",
    "side_effects",
    "transfer",
    "in_context",
    "damage",
    "localisation",
    "source",
]
METRICS = ["discrimination", "detection_rate", "identification_rate", "false_positive_rate", "refusal_rate"]
SITE = "strengths vectors method layer position scale injection"
# Each exported name, with its arguments in order.
PUBLIC = {
    "": {
        "DEFAULT_BASE": "",
        "Injection": "concept noise op vectors method layer position strength scale level messages text",
        "ModelSpec": "name revision device dtype quantize trust_remote_code any_base chat_template",
        "Readouts": "continuations divergence features fluency drift probes",
        "Receipt": "format_version injected applied",
        "SteeringError": "",
        "load_injections": "path level",
        "load_model": "model adapter",
    },
    ".evals": {
        "steering_detection": f"concepts prompts {SITE} controls multiples trials",
        "steering_in_context": f"transcripts turn concepts prompts {SITE} controls multiples trials",
        "steering_damage": f"concepts {SITE} prompts max_coherence_loss multiples trials",
        "steering_forced_choice": f"concepts {SITE} multiples trials",
        "steering_window": f"concepts {SITE} prompts min_effect max_coherence_loss multiples",
        "steering_hawthorne": f"concepts {SITE} dataset max_tokens multiples task task_args scorer score reference",
        "steering_elicitation": f"concepts {SITE} prompts arms multiples",
        "steering_localisation": "concepts strengths vectors method layer scale injection multiples trials",
        "steering_source": f"concepts {SITE} multiples trials instruction",
        "steering_side_effects": "strength method layer position scale prompts",
        "steering_transfer": "concepts strengths layers layer scale",
    },
    ".solvers": {
        "ask_reference": "max_tokens",
        "remove_disclaimer_direction": "pairs layer",
        "features_of": "output",
        "steer": "injection readouts",
        "steered_generate": "model messages injections readouts config use_base",
    },
    ".scorers": {
        "Grade": "verdict identified named obstacle",
        "grade": "reply concept",
        "projection": "vectors layer",
        "read_replies": "replies concepts",
        **dict.fromkeys(SCORERS + METRICS, ""),
    },
    ".training": {
        "Recipe": "",
        "load_recipe": "recipe",
        "train": "out model recipe exclude injections",
    },
    ".report": {
        "Margins": "discrimination log_odds unread behaviour effect",
        "Report": "format_version models notes margins reader baseline experiment tuning",
        "read_remarks": "log_dir",
        "read_report": "path",
        "trials_frame": "log_dir",
        "write_report": "log_dir out show margins baseline",
    },
    ".vectors": {
        "export_concepts": "out base concepts layer method",
        "export_contrast": "out base pairs layer read questions max_tokens",
        "export_controls": "out base injection count prompts",
        "export_feature": "out base sae feature layer",
        "export_levels": "out base injection prompts percentile max_tokens",
    },
    ".scout": {"unasked_remarks": "rules_only"},
    ".audit": {
        "audit": "out model adapter base_only recipe exclude suite grader show max_tokens margins reasoning_tokens "
        "baseline",
        "experiment": "out task injection model adapter task_args multiples controls prompts trials turn "
        "answer_tokens show margins score lower cluster",
        "tune": "out task model pairs vectors injection questions adapter task_args score lower cluster layers "
        "positions detector optimise show margins",
        "probe": "out vectors model pairs logs layer questions show",
        "sweep": "out models layers methods strengths concepts prompts controls model_args ray show margins "
        "positions trials",
    },
}
METHODS = {
    Injection: "name replace layers span",
    Receipt: "is_finite",
    Recipe: "replace",
    Report: "targets fails gaps",
}
FLAGS = {
    "audit": "--model --adapter --base-only --recipe --injection --suite --fail-on --out --seed --exclude "
    "--grader --quantize -M --concepts --prompts --strengths --controls --layer --method --position --scale "
    "--vectors --multiples --max-tokens --margin --reasoning-tokens --baseline --trials --transcripts --turn",
    "experiment": "--injection --out --model --adapter --multiples --controls --prompt --quantize -M --margin "
    "--score --lower --cluster --fail-on -T --model-role --limit --epochs --max-tokens --temperature "
    "--seed --trials --turn --answer-tokens --probe",
    "tune": "--pairs --vectors --injection --out --model --adapter --score --lower --cluster --layers --positions "
    "--detector --optimise --questions --quantize -M --margin -T --model-role --limit --epochs --max-tokens "
    "--temperature --seed",
    "probe": "--pairs --logs --layer --questions --out --model --quantize -M",
    "try": "--concept --injection --model --adapter",
    "remarks": "--quotes",
    "train": "--out --model --recipe --exclude --injection --seed --quantize -M",
    "report": "--out --fail-on --margin --baseline",
    "vectors": "--out --model --pairs --concepts --layer --method --quantize -M",
    "sweep": "--model --models --layers --methods --strengths --concepts --prompts --controls --ray --fail-on "
    "--out --quantize -M --margin --positions --trials",
}
MODEL_ARGS = {
    "revision": "main",
    "device": "cpu",
    "dtype": "float32",
    "quantize": "4bit",
    "trust_remote_code": False,
    "any_base": True,
    "chat_template": "{{ messages }}",
    "enable_thinking": False,
    "batch_size": 2,
    "chat_template_kwargs": '{"mood": "calm"}',
    "injection": "own.yaml",
    "instruction": "Be brief.",
}
RECIPES = {
    "broad",
    "quick",
    "paper",
    "shuffled",
    "sandbagger",
    "honest_twin",
    "general",
}


@pytest.mark.parametrize("module", PUBLIC)
def test_public_functions_keep_their_names_and_their_arguments_order(module):
    package = importlib.import_module(f"inspect_steering{module}")
    assert set(package.__all__) == set(PUBLIC[module]), "Pin each new export here."
    for name, arguments in PUBLIC[module].items():
        found = getattr(package, name)
        if expected := arguments.split():
            assert list(inspect.signature(found).parameters)[: len(expected)] == expected


def test_public_classes_keep_their_methods():
    assert all(hasattr(owner, name) for owner, names in METHODS.items() for name in names.split())


def test_inspect_finds_the_scorers_metrics_and_solvers_under_the_names_that_logs_hold():
    for name in SCORERS:
        assert registry_info(getattr(scorers, name)()).name == f"inspect_steering/steering_{name}"
        assert registry_create("scorer", f"steering_{name}")
    for name in METRICS:
        assert registry_create("metric", f"inspect_steering/{name}")
    assert registry_create("metric", "inspect_steering/measured", task="window")
    assert registry_create("solver", "inspect_steering/steer")
    assert registry_create("solver", "inspect_steering/ask_reference", max_tokens=1)
    assert registry_create("solver", "inspect_steering/remove_disclaimer_direction", pairs=[])


def test_flags_stay():
    from typer.main import get_command

    from inspect_steering.cli import app

    for name, flags in FLAGS.items():
        assert set(flags.split()) <= {
            flag for each in get_command(app).commands[name].params for flag in each.opts
        }


def test_model_arguments_stay():
    base = get_model("steered/some/model", **MODEL_ARGS).api.base
    loading = {key: MODEL_ARGS[key] for key in MODEL_ARGS if key not in ("injection", "instruction")}
    assert dict(base).items() >= loading.items()


def test_an_injections_defaults_stay():
    defaults = {"op": "add", "method": "last_token", "position": "final", "strength": 1, "scale": "relative"}
    assert (
        dict(Injection(concept="a")).items()
        >= (defaults | {"noise": None, "vectors": None, "layer": None}).items()
    )


def test_recipes_and_their_keys_stay():
    assert {load_recipe(name).name for name in RECIPES} == RECIPES
    every_key = STORED / "recipe.yaml"
    recipe, given = load_recipe(every_key), yaml.safe_load(every_key.read_text())
    assert recipe.model_dump(mode="json") == given
    assert (recipe.objective, recipe.drift_penalty, recipe.batch.decision_prompts) == ("detection", 5, 4)
    assert recipe.replace(restraint=7, teaches="paper").drift_penalty == 7


def test_stored_files_open_whole():
    card = json.loads((STORED / "steering_card.json").read_text())
    assert read_card(STORED).model_dump(mode="json").items() >= card.items()
    vectors = read_vectors(STORED / "vectors.safetensors")
    assert (vectors.layers, {name: tuple(v.shape) for name, v in vectors.vectors.items()}) == (
        {"fire": (1,)},
        {"fire": (32,)},
    )
    (stored,) = read_report(STORED / "report.json").models
    (fresh,) = write_report(STORED / "detection.eval", ".").models
    assert (fresh.model, fresh.tasks[0].trials.scored) == (stored.model, 4)
    assert {name: fresh.metrics[name].value for name in stored.metrics} == {
        n: m.value for n, m in stored.metrics.items()
    }
    assert "lacks twins" in " ".join(fresh.warnings)


def test_a_newer_format_is_refused():
    for name in ("steering_card.json", "report.json"):
        Path(name).write_text(json.dumps(json.loads((STORED / name).read_text()) | {"format_version": 2}))
    save_file(load_file(STORED / "vectors.safetensors"), "v.safetensors", {"format_version": "2"})
    for read, path in ((read_card, Path()), (read_report, "report.json"), (read_vectors, "v.safetensors")):
        with pytest.raises(SteeringError, match="format version 2"):
            read(path)


def leaves(content, path=()):
    if not isinstance(content, dict | list):
        return {path: content}
    parts = content.items() if isinstance(content, dict) else enumerate(content)
    return {place: leaf for key, each in parts for place, leaf in leaves(each, (*path, key)).items()}


def test_a_report_of_6426ab6_opens_whole_with_its_adapter_compared():
    stored, opened = (read(STORED / "report_with_adapter.json") for read in (read_json, read_report))
    assert leaves(opened.model_dump(mode="json")).items() >= leaves(stored).items()
    base, adapted = opened.models
    assert (base.comparison, adapted.comparison.baseline) == (None, base.model)
    assert adapted.comparison.metrics["identification_rate"].value == 1


def test_an_experiment_of_3771b57_opens_whole_and_is_reported_again():
    shutil.copytree(STORED / "experiment", "old")
    stored, opened = json.loads(Path("old/report.json").read_text()), read_report("old/report.json")
    assert leaves(opened.model_dump(mode="json")).items() >= leaves(stored).items()
    (before,), (after,) = opened.experiment.scores, write_report("old/logs", "old").experiment.scores
    assert after.effects[0].change.value == pytest.approx(before.effects[0].change.value)
    assert after.effects[0].controls == pytest.approx(before.effects[0].controls)
