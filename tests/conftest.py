import asyncio
import gc
import os
import subprocess
import sys

import pytest
from hypothesis import settings
from inspect_ai import eval
from inspect_ai.model import GenerateConfig, get_model

from inspect_steering.models.base import ModelSpec
from inspect_steering.scorers.reader import entailment
from inspect_steering.solvers import steered_generate
from tests.scripted_reader import REAL_READER, use_scripted_reader

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Tiny models are quicker on one thread. Every model here is a local folder, but for the reader of replies.
os.environ |= {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "INSPECT_DISPLAY": "none"}
use_scripted_reader()

TINY_RECIPE = """\
extends: broad
concepts: paper_train
prompts: 200
chats: 8
strengths: [1, 2]
lora: {rank: 16, alpha: 32}
batch: {prompts: 2, injected: 3, naming: 4, chats: 1, ordinary: 1, ordinary_weight: 0.1, whole_answers: 1}
steps: 12
easy_steps: 0
drift_penalty: 1
validations: 2
mixed_precision: false
"""


def pytest_collection_finish(session):
    """Inspect makes many small objects, and each full collection would walk through all that torch has imported."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def downloaded_reader():
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(
        entailment.DEFAULT_READER, "model.safetensors", revision=entailment.READER_REVISION
    )
    if not isinstance(weights, str):
        online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
        run_python("-c", "from inspect_steering.scorers import read_replies; read_replies([])", env=online)


@pytest.fixture
def real_reader(downloaded_reader, monkeypatch):
    """Other tests get the scripted one."""
    monkeypatch.setattr(entailment, "_reader", REAL_READER)


@pytest.fixture
def short_replies(monkeypatch):
    """A random model never ends its reply."""
    monkeypatch.setattr("inspect_steering.evals.assembly.REPLY_TOKENS", 8)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["INSPECT_STEERING_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["INSPECT_CACHE_DIR"] = str(tmp_path_factory.mktemp("inspect_cache"))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, downloaded_reader):
    """A command that a test starts in a new process reads this model's replies with the real reader."""
    from tests.models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def engine(tiny):
    from inspect_steering.engine.loaded import get_engine

    return get_engine(ModelSpec(name=tiny))


@pytest.fixture(scope="session")
def adapter(tiny, tmp_path_factory):
    from tests.models import save_random_adapter

    return save_random_adapter(tiny, tmp_path_factory.mktemp("adapter"))


@pytest.fixture
def recipe_file(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY_RECIPE)
    return str(tmp_path / "tiny.yaml")


def run_eval(task, model, **options):
    (log,) = eval(task, model=model, **{"log_dir": "logs", "log_realtime": False} | options)
    return log


def ask(name, injections=(), text="Hello there", readouts=None, model_args=None, **config):
    model = get_model(f"steered/{name}", **model_args or {})
    return asyncio.run(
        steered_generate(
            model, text, injections, readouts, GenerateConfig(**{"max_tokens": 8, "temperature": 0} | config)
        )
    )


def metrics_of(log):
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}


def run_python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process. Returns its exit code and all that it printed."""
    from inspect_steering.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["inspect-steering", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, "".join(capsys.readouterr())

    return run
