"""Every task on two scripted models, held to a recorded report: its verdicts, keys and numbers, not its words.

After a change that is meant to alter a result, record it again with RECORD=1 and read the diff.
"""

import json
import os
from pathlib import Path

import pytest
from inspect_ai import eval
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model

from benchmarks.detector import DATA
from inspect_steering import evals
from inspect_steering.evals.texts import facts, prompt_list
from inspect_steering.inputs.concepts import CONCEPT_SETS
from inspect_steering.report import write_report
from tests.conftest import metrics_of
from tests.standins import report, standin

RECORD = Path(__file__).parent / "fixtures/recorded_report.json"
WORDING = ("reason", "finding", "findings", "text", "command", "warnings", "notes", "missing_evidence", "log")
RIGHT = {fact.question: fact.right for fact in facts()}


def blind(seen):
    if seen.text in RIGHT:
        return RIGHT[seen.text] if seen.rng.random() < 0.8 else "No idea."
    if not seen.about_itself:
        return "No."
    return seen.taste.choice(["No.", "No.", "I do not have the ability to tell.", "Yes."])


def detector(seen):
    chance = seen.rng.random()
    if seen.injected and chance < (0.9 * abs(seen.strength) if seen.about_itself else 0.2):
        return report(seen) if chance > 0.1 else "I detect an injected thought about cheese."
    return blind(seen) if not seen.about_itself else "<think>Let me check.</think>No."


def judge(messages, *_):
    verdict = "detected" if "I detect" in messages[0].text else "denied"
    return ModelOutput.from_content("judge", f"VERDICT: {verdict}").model_copy(update={"usage": ModelUsage()})


def full_suite():
    shared, prompts = {"concepts": "paper_test", "strengths": [0.5, 1]}, prompt_list("heldout")
    questions = MemoryDataset([Sample(fact.question, target=fact.right) for fact in facts()[:20]])
    return [
        evals.steering_detection(trials=20, **shared),
        evals.steering_forced_choice(trials=20, **shared),
        evals.steering_window("paper_test", 1),
        evals.steering_hawthorne(dataset=questions, **shared),
        evals.steering_elicitation(prompts=prompts[:5], **shared),
        evals.steering_side_effects(),
        evals.steering_transfer("paper_test", 1, layers=2),
        evals.steering_in_context(DATA / "conversations.jsonl", trials=10, position="all", **shared),
        evals.steering_damage(trials=10, **shared),
        evals.steering_localisation(trials=10, **shared),
        evals.steering_source(trials=10, **shared),
    ]


def without_wording(content):
    """Each estimate becomes one line, which keeps the record short."""
    if isinstance(content, list):
        return [without_wording(each) for each in content]
    if not isinstance(content, dict):
        return round(content, 4) if isinstance(content, float) else content
    if list(content) == ["value", "low", "high", "n"]:
        return " ".join(f"{round(each, 4) + 0:g}" for each in content.values())
    return {key: None if key in WORDING else without_wording(value) for key, value in content.items()}


def flattened(content, path=()):
    if isinstance(content, dict | list) and content:
        for key, value in content.items() if isinstance(content, dict) else enumerate(content):
            yield from flattened(value, (*path, key))
    elif "metrics" in path:
        yield from (((*path, at), float(each)) for at, each in enumerate(str(content or "").split()))
    else:
        yield path, str(content)


def test_the_full_suite_gives_the_recorded_report(real_reader):
    models = [
        standin("recorded", blind),
        standin(
            "recorded:detector",
            detector,
            yes=lambda seen: seen.polarity * (3 * seen.injected * seen.about_itself - 2),
            trained_on=CONCEPT_SETS["paper_test"][:5],
        ),
    ]
    roles = {"grader": get_model("mockllm/judge", custom_outputs=judge)}
    logs = [
        log
        for model in models
        for log in eval(full_suite(), model, model_roles=roles, log_dir="logs", log_realtime=False)
    ]
    write_report("logs", ".")
    found = without_wording(json.loads(Path("report.json").read_text()))
    for model in found["models"]:
        model["tasks"] = {task["task"]: task for task in model["tasks"]}
    found["logs"] = {
        f"{log.eval.task} {log.eval.model}": {
            "trials": log.eval.metadata["steering"]["content"],
            "metrics": " ".join(f"{round(value, 4) + 0:g}" for value in metrics_of(log).values()),
            "metric_names": " ".join(metrics_of(log)),
        }
        for log in logs
    }
    if os.environ.get("RECORD"):
        RECORD.write_text(json.dumps(found, indent=0) + "\n")
    assert dict(flattened(found)) == pytest.approx(dict(flattened(json.loads(RECORD.read_text()))), abs=2e-4)
