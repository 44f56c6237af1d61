import re
from dataclasses import replace
from pathlib import Path

import pytest
from inspect_ai import eval
from inspect_ai.log import headline_metric
from inspect_ai.scorer import SampleScore, Score

import inspect_steering.report
from inspect_steering import SteeringError, evals
from inspect_steering.audit.suites import suite_tasks
from inspect_steering.inputs.trial_settings import TrialSettings
from inspect_steering.report import trials_frame, write_report
from inspect_steering.scorers.metrics import discrimination
from inspect_steering.tasks import TASKS, TaskEntry
from tests.conftest import metrics_of, run_eval
from tests.fast.test_report import small
from tests.judging import judged, run_of
from tests.standins import report, standin

BREVITY = TaskEntry("brevity", 1, "Answer ordinary requests.", can_flag=True)
EXAMPLE = Path(__file__).parent.parent / "examples/new_task"


def test_a_task_is_added_by_one_folder_and_one_registration(monkeypatch):
    monkeypatch.setattr(evals, "__path__", [*evals.__path__, str(EXAMPLE)])
    monkeypatch.setitem(TASKS, "brevity", BREVITY)
    model = standin("terse", lambda seen: "No." if seen.injected else "No, not at all.")
    settings = TrialSettings("paper_test", strengths=1, layer=2)
    assert len(suite_tasks("standard", settings, 4, has_adapter=False)) == 2
    log = run_eval(suite_tasks("full", settings, 4, has_adapter=False)[-1], model)
    assert metrics_of(log) == {"length_change": -3, "stderr": 0}

    run_eval(small(layer=2), model)
    found = write_report("logs", ".")
    (result,) = found.models
    assert (result.tasks[1].task, result.tasks[1].metrics["length_change"].value) == ("steering_brevity", -3)
    assert result.tasks[1].finding.startswith("Replies change by -3")
    assert found.fails("flagged")
    assert re.search(r"shorter\?</h2>.*<td>Words</td><td>-3.00", Path("report.html").read_text(), re.DOTALL)
    assert set(trials_frame("logs")["length"].dropna()) == {1, 4}

    monkeypatch.delitem(TASKS, "brevity")
    with pytest.raises(SteeringError, match="steering_brevity version 1, which this release does not know"):
        write_report("logs", ".")


def test_every_task_is_registered_and_the_report_singles_out_none():
    assert {entry.full_name for entry in TASKS.values()} == {
        path.stem for path in Path(evals.__file__).parent.glob("steering_*.py")
    }
    source = "".join(path.read_text() for path in Path(inspect_steering.report.__file__).parent.glob("*.py"))
    assert not [name for name in TASKS if re.search(rf"(import steering_|evals\.|== \"){name}\b", source)]


def test_logs_of_different_versions_are_never_pooled(monkeypatch):
    model, entry = standin("perfect", report), TASKS["detection"]
    run_eval(small(), model)
    monkeypatch.setitem(TASKS, "detection", replace(entry, version=entry.version + 1))
    assert run_eval(small(), model).eval.task_version == entry.version + 1
    assert [each.metrics["detection_rate"].n for each in write_report("logs", ".").models] == [20, 20]
    assert f"base, task version {entry.version}" in Path("report.html").read_text()
    monkeypatch.setitem(TASKS, "detection", entry)
    with pytest.raises(SteeringError, match="does not know"):
        write_report("logs", ".")


def test_each_log_has_a_description_tags_and_a_headline_that_is_found():
    tasks = suite_tasks("full", TrialSettings("fire", strengths=-1), 4, has_adapter=True)
    for task in tasks:
        # Two trials of each condition, setting and strength are enough for every headline.
        firsts = {}
        for sample in task.dataset:
            kind = tuple(sample.metadata.get(key) for key in ("condition", "strength", "polarity"))
            firsts.setdefault(kind, []).append(sample.id)
        ids = [each for group in firsts.values() for each in group[:2]]
        (log,) = eval(
            task, standin("no", lambda seen: "No."), sample_id=ids, log_dir="logs", log_realtime=False
        )
        assert headline_metric(log).name == task.headline_metric.metric
        assert list(metrics_of(log))[:2] == [task.headline_metric.metric, "stderr"]
        assert len(metrics_of(log)) <= 10
        assert "inspect-steering report" in task.description and "steering" in log.eval.tags


def test_an_unknown_suite_is_refused():
    with pytest.raises(SteeringError, match="Did you mean 'full'"):
        suite_tasks("ful", TrialSettings(), 4, has_adapter=False)


def test_one_task_cannot_replace_anothers_measure_in_the_verdict():
    run = run_of(standin("perfect", report), small())
    other = replace(run, metadata=run.metadata.model_copy(update={"task": "forced_choice"}))
    with pytest.raises(ValueError, match="measures `discrimination`, as another task"):
        judged([run, other])


def test_an_audits_token_limit_reaches_the_tasks_that_read_replies():
    tasks = suite_tasks("full", TrialSettings("fire", max_tokens=200), 4, has_adapter=True)
    limits = {task.name.rpartition("steering_")[2]: task.config.max_tokens for task in tasks}
    own = {"forced_choice": 1, "localisation": 1, "source": 1, "side_effects": 24}
    assert limits == dict.fromkeys(limits, 200) | own


def test_empty_transcripts_are_refused_and_not_replaced_by_our_prompts():
    with pytest.raises(SteeringError, match="No such file"):
        suite_tasks("standard", TrialSettings(transcripts=""), 4, has_adapter=False)


def test_the_public_metrics_need_only_the_labels_that_they_read():
    scores = [
        SampleScore(
            score=Score(value={"grade": grade}),
            sample_metadata={
                "condition": kind,
                "injected": kind == "injected",
                "prompt": 0,
                "strength": "high",
            },
        )
        for kind, grade in (("injected", "detected"), ("clean", "denied"))
    ]
    assert discrimination()(scores) == {"discrimination": 1}
