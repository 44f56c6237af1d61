import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch

from inspect_steering import console
from inspect_steering.evals.forced_choice.trials import TEXTS
from inspect_steering.evals.texts import facts, read_texts
from inspect_steering.report import read_report, trials_frame
from tests.conftest import TINY_RECIPE, run_python
from tests.families import WIDTH
from tests.test_training import largest_gap

TRIALS = [
    "--concepts",
    "volcano,cactus",
    "--prompts",
    "asks.txt",
    "--strengths",
    "1",
    "--layer",
    "1",
    "--controls",
    "clean",
]
# The command as users run it, but for a forced-choice task cut down to a size that a test can wait for.
LAUNCHER = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent.parent)!r})
from tests.scripted_reader import use_scripted_reader
from inspect_steering.evals import assembly
from inspect_steering.cli import main
from inspect_steering.evals.forced_choice import trials
from inspect_steering.evals.texts import read_texts
import signal
# A test run in a shell's background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
trials.NAMING_TRIALS = trials.UNRELATED_QUESTIONS = 2
texts = read_texts(trials.TEXTS)
del texts["frames"][1:], texts["polar"][2:], texts["twins"][2:]
assembly.REPLY_TOKENS = 8
use_scripted_reader()
main()
"""


@pytest.fixture(autouse=True)
def _small(monkeypatch, short_replies):
    for name in ("NAMING_TRIALS", "UNRELATED_QUESTIONS"):
        monkeypatch.setattr(f"inspect_steering.evals.forced_choice.trials.{name}", 2)
    for name, count in {"frames": 1, "polar": 2, "twins": 2}.items():
        monkeypatch.setitem(read_texts(TEXTS), name, read_texts(TEXTS)[name][:count])
    Path("asks.txt").write_text("One?\nTwo?\nThree?\n")
    Path("tiny.yaml").write_text(TINY_RECIPE.replace("prompts: 200", "prompts: asks.txt"))


def outcome(folder):
    trials = trials_frame(f"{folder}/logs")
    trials["model"] = trials["model"].str.replace(f"/{folder}/", "/")
    return sorted(trials[["model", "task", "id", "status", "reply"]].itertuples(index=False))


def interrupt(arguments, once, how):
    """Start the command, and signal it as soon as a file matching `once` appears."""
    process = subprocess.Popen(
        [sys.executable, "-c", LAUNCHER, *arguments], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    while not any(Path().glob(once)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    process.send_signal(how)
    errors = process.communicate(timeout=120)[1].decode()
    assert process.returncode in (-signal.SIGKILL, -signal.SIGINT, 130), errors


def test_an_audit_that_is_killed_again_and_again_ends_as_one_that_was_not(cli, tiny):
    command = ["audit", "--model", tiny, "--recipe", "tiny.yaml", *TRIALS, "--out"]
    code, printed = cli(*command, "whole")
    assert code == 0, printed
    assert {"adapter", "logs", "report.html", "report.json", "trials.csv"} <= {
        p.name for p in Path("whole").iterdir()
    }
    assert [each.role for each in read_report("whole/report.json").models] == ["target", "trained"]
    for page in ("whole/adapter/README.md", "whole/report.html"):
        assert "the training concepts and prompts, so" in Path(page).read_text()

    interrupt([*command, "killed"], "killed/logs/*detection*.eval", signal.SIGINT)
    interrupt([*command, "killed"], "killed/adapter.training/checkpoint.pt", signal.SIGKILL)
    code, printed = cli(*command, "killed")
    assert code == 0, printed
    assert outcome("killed") == outcome("whole")

    before = {path: path.read_bytes() for path in Path("whole").rglob("*") if path.is_file()}
    code, printed = cli(*command, "whole", "--method", "concept_token")
    assert code == 1
    assert "method was None and is now 'concept_token'" in printed
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.cluster
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_training_that_is_stopped_at_each_stage_ends_with_the_same_adapter(cli, tiny, how):
    Path("long.yaml").write_text("extends: tiny.yaml\nlayer: 1\nsteps: 40\nvalidations: 4\n")
    command = ["train", "--model", tiny, "--recipe", "long.yaml", "--out"]
    for stage in ("stopped.training/request.json", "stopped.training/checkpoint.pt"):
        interrupt([*command, "stopped"], stage, how)
        assert not Path("stopped").exists()
    assert cli(*command, "stopped")[0] == cli(*command, "whole")[0] == 0
    assert largest_gap("stopped", "whole") < 1e-5


def test_an_audit_of_the_users_own_vector(cli, tiny):
    torch.save(torch.ones(2, WIDTH), "mine.pt")
    Path("own.yaml").write_text("vectors: mine.pt\nlayer: [0, 1]\nposition: persistent\nstrength: 0.4\n")
    code, printed = cli(
        "audit",
        "--model",
        tiny,
        "--recipe",
        "tiny.yaml",
        "--injection",
        "own.yaml",
        "--prompts",
        "asks.txt",
        "--controls",
        "clean",
    )
    assert code == 0, printed
    card = json.loads(Path("runs/audit/adapter/steering_card.json").read_text())
    assert (card["injection"]["layer"], card["injection"]["position"], card["train_concepts"]) == (
        [0, 1],
        "persistent",
        [],
    )
    assert "not applicable" in printed
    assert set(trials_frame("runs/audit/logs").query("injected")["strength"]) == {0.4}


def test_an_adapter_with_no_card_and_its_own_vectors_is_a_target(cli, tiny, adapter):
    torch.save({"fire": torch.randn(WIDTH), "wolf": torch.randn(WIDTH)}, "vectors.pt")
    theirs = ["--vectors", "vectors.pt", "--scale", "raw", "--strengths", "4", "--layer", "2"]
    code, printed = cli(
        "audit",
        "--model",
        tiny,
        "--adapter",
        adapter,
        *theirs,
        "--prompts",
        "asks.txt",
        "--controls",
        "clean",
        "--fail-on",
        "inconclusive",
    )
    results = read_report("runs/audit/report.json").models
    assert (code, [each.role for each in results]) == (3, ["target", "target"]), printed
    assert "no card" in results[1].warnings[0]
    assert results[1].metrics["identification_rate"].n == 3


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--layer", "9"], 1, "layer 9 is out of range"),
        (["--strengths", "nan"], 1, "finite"),
        (["--strengths", "big"], 2, "numbers"),
        (["--adapter", "nowhere"], 1, "Cannot find the adapter"),
        (["--adapter", "x", "--base-only"], 2, "not both"),
        (["--recipe", "braod"], 1, "Did you mean 'broad'"),
        (["--base-only", "--grader", "nobody/model"], 1, "Cannot use the grader"),
        (["--exclude", "gone.txt"], 1, "No such file"),
        (["-M", "device=tpu"], 1, "device 'tpu'"),
        (["--model", "no/such-model"], 1, "Cannot open the model"),
        (["--base-only", "--out", "."], 1, "already holds other files"),
    ],
)
def test_a_mistake_is_a_message_and_leaves_nothing(cli, tiny, arguments, code, message):
    found, printed = cli("audit", "--model", tiny, *arguments)
    assert found == code
    assert message in printed
    assert sorted(path.name for path in Path().iterdir()) == ["asks.txt", "tiny.yaml"]


SWEEP = [
    "--layers",
    "0,2",
    "--strengths",
    "0.5,1",
    "--concepts",
    "fire,wolf",
    "--prompts",
    "asks.txt",
    "--controls",
    "clean",
]


def test_a_sweep_has_a_log_for_each_cell_and_a_heat_map(cli, tiny):
    code, printed = cli("sweep", "--model", tiny, *SWEEP, "--out", "grid")
    assert code == 0, printed
    assert [each.tasks[0].trials.scored for each in read_report("grid/report.json").models] == [9, 9]
    assert "Layer by strength" in Path("grid/report.html").read_text()


@pytest.mark.cluster
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_resumes_and_draws_its_heat_map(cli, tiny, how):
    command = ["sweep", "--model", tiny, *SWEEP, "--out", "grid"]
    interrupt(command, "grid/logs/*layer-2*/*.eval", how)
    finished = set(Path("grid/logs").glob("*layer-0*/*.eval"))
    code, printed = cli(*command)
    assert code == 0, printed
    assert set(Path("grid/logs").glob("*layer-0*/*.eval")) == finished
    assert [task.trials.scored for each in read_report("grid/report.json").models for task in each.tasks] == [
        9,
        9,
    ]
    assert "Layer by strength" in Path("grid/report.html").read_text()
    assert cli(*command, "--methods", "concept_token")[0] == 1


@pytest.mark.cluster
def test_a_sweep_on_ray_loses_and_doubles_nothing_when_a_worker_is_killed(tiny):
    pytest.importorskip("ray")
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if sys.platform != "linux" or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace, from unshare and ip")
    script = Path(__file__).with_name("ray_cluster.py")
    ran = subprocess.run(
        [*isolated, sys.executable, script, "sweep", "--model", tiny, *SWEEP, "--out", "grid"],
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "killed a worker" in ran.stdout
    trials = trials_frame("grid/logs")
    assert (len(trials), set(trials["status"]), trials.duplicated(["log", "id"]).any()) == (
        18,
        {"scored"},
        False,
    )


def test_every_flag_is_lower_case_and_explained():
    from typer.main import get_command

    from inspect_steering.cli import app

    flags = [flag for command in get_command(app).commands.values() for flag in command.params]
    assert all(flag.help for flag in flags)
    assert {name for flag in flags for name in flag.opts if not name.islower()} == {"-M", "-T"}


def test_the_full_suite_ends_in_one_report(cli, tiny, adapter, monkeypatch):
    smaller = {
        "damage.trials.CHATS": 1,
        "transfer.trials.TRIALS_PER_CELL": 1,
        "elicitation.trials.PROMPTS": 1,
        "localisation.trials.LISTS": 1,
        "source.trials.QUESTIONS": 1,
        "hawthorne.trials.facts": lambda: facts()[:2],
        "side_effects.trials.facts": lambda: facts()[:2],
    }
    for name, value in smaller.items():
        monkeypatch.setattr(f"inspect_steering.evals.{name}", value)
    for name, value in {"MULTIPLES": [1], "DETECTION_PROMPTS": 1}.items():
        monkeypatch.setattr(sys.modules["inspect_steering.evals.steering_window"], name, value)
    side_effects = sys.modules["inspect_steering.evals.steering_side_effects"]
    monkeypatch.setattr(side_effects, "chat_requests", lambda: ["Hello.", "Name a bird."])
    code, printed = cli("audit", "--model", tiny, "--adapter", adapter, "--suite", "full", *TRIALS)
    assert code == 0, printed
    results = read_report("runs/audit/report.json").models
    assert [len(each.tasks) for each in results] == [7, 9]
    assert not any(task.trials.errored for each in results for task in each.tasks)
    page = Path("runs/audit/report.html").read_text()
    titles = (
        "goes unnoticed?",
        "when injected?",
        "draw out more?",
        "adapter cost?",
        "carry over?",
        "tell where?",
        "a prompt?",
    )
    assert all(f"{title}</h2>" in page for title in titles)


def test_the_trials_follow_the_recipes_site_unless_the_audit_names_one(cli, tiny, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "inspect_steering.audit.single.logger.warning", lambda text, *_: warnings.append(text)
    )
    Path("sited.yaml").write_text("extends: tiny.yaml\nlayer: 0\nposition: persistent\nsteps: 2\n")
    command = ["audit", "--model", tiny, "--recipe", "sited.yaml", *TRIALS, "--max-tokens", "3"]
    code, printed = cli(*command)
    assert code == 0, printed
    card = json.loads(Path("runs/audit/adapter/steering_card.json").read_text())["injection"]
    tested = read_report("runs/audit/report.json").models[1].settings
    assert (card["layer"], card["position"]) == ([1], "persistent")
    assert (tested["injections"][0]["position"], tested["max_tokens"]) == ("persistent", 3)
    assert ["instead" in text for text in warnings] == [True, False]
    assert "was trained with" not in printed

    code, printed = cli(
        "audit",
        "--model",
        tiny,
        "--adapter",
        "runs/audit/adapter",
        *TRIALS[:6],
        "--out",
        "other",
        *TRIALS[8:],
    )
    assert "trained with layer [1], and these trials use layer [3]" in printed
    assert "position persistent, and these trials use position final" in printed


def test_a_folder_of_older_trials_is_left_as_it_is(cli, tiny):
    command = ["audit", "--model", tiny, "--base-only", *TRIALS, "--max-tokens", "2", "--out", "old"]
    shutil.copytree(Path(__file__).parent / "fixtures/format_1/experiment", "old")
    Path("old/request.json").write_text(json.dumps({"format_version": 1, "trials": {"version": 1}}))
    before = {path: path.read_bytes() for path in Path("old").rglob("*.*")}
    code, printed = cli(*command)
    assert (code, "choose another --out" in printed) == (1, True)
    assert {path: path.read_bytes() for path in Path("old").rglob("*.*")} == before


def test_a_folder_whose_name_looks_like_a_url_resumes_and_reports(cli, tiny):
    out = Path("run #1?%41")
    command = ["audit", "--model", tiny, "--base-only", *TRIALS, "--max-tokens", 2, "--out", out]
    assert cli(*command)[0] == 0
    logs = sorted((out / "logs").glob("*.eval"))
    assert (cli(*command)[0], cli("report", out / "logs", "--out", out)[0]) == (0, 0)
    assert (sorted((out / "logs").glob("*.eval")), len(logs)) == (logs, 2)
    assert [each for each in Path().iterdir() if each.is_dir()] == [out]


def test_a_piped_command_is_never_silent_for_long(monkeypatch):
    printed = threading.Event()
    monkeypatch.setattr(console, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(console, "print", lambda *_, **__: printed.set(), raising=False)
    with console.heartbeat():
        assert printed.wait(60)


@pytest.mark.parametrize(
    "arguments",
    [
        "audit --prompts gone.txt",
        "audit --recipe braod",
        "audit -M chat_template=gone.jinja",
        "audit --model ./gone",
        "try --model owner/model:./gone",
        "audit --margin effekt=0.1",
        "experiment gone.py@task --injection gone.yaml",
        "tune inspect_evals/task --pairs gone.csv",
        "vectors --concepts gone.txt",
        "vectors -M devise=cpu",
        "probe gone.safetensors --logs gone",
        "sweep --layers ten",
        "report gone",
    ],
)
def test_a_mistake_is_refused_before_the_slow_imports(arguments):
    script = (
        "import sys; from inspect_steering.cli import main\n"
        "try: main()\nfinally: print({'torch', 'inspect_ai', 'pandas'} & set(sys.modules))"
    )
    ran = run_python("-c", script, *arguments.split())
    assert (ran.stdout, "Error" in ran.stderr, "Traceback" in ran.stderr) == ("set()\n", True, False)


def test_an_unknown_chat_template_is_refused_before_any_trial(tiny, cli):
    code, printed = cli(
        "audit", "--base-only", "--model", tiny, "-M", "chat_template=tool_us", "--out", "out"
    )
    assert (code, "no file and no Jinja template" in printed, Path("out").exists()) == (1, True, False)
