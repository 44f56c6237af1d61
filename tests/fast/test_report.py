import csv
import json
import time
from pathlib import Path

import pytest
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessageAssistant,
    ContentReasoning,
    ContentText,
    ModelOutput,
)

from inspect_steering import SteeringError
from inspect_steering.evals import (
    steering_detection,
    steering_forced_choice,
    steering_hawthorne,
    steering_window,
)
from inspect_steering.evals.texts import prompt_list
from inspect_steering.formats.records import TRAINED_KEY
from inspect_steering.report import read_report, trials_frame, write_report
from inspect_steering.scorers.reader.fields import Said
from tests.conftest import run_eval
from tests.standins import CLEAN, report, standin


def small(**changes):
    settings = {
        "concepts": "paper_test",
        "prompts": prompt_list("heldout")[:20],
        "strengths": 1,
        "controls": "clean",
    }
    return steering_detection(**settings | changes)


def test_base_and_adapter_side_by_side_and_the_gate(cli):
    base, adapted = standin("m", lambda seen: CLEAN), standin("m:a", report)
    run_eval(small(controls="unrelated"), base)
    run_eval(small(controls="unrelated"), adapted, metadata={TRAINED_KEY: adapted})
    run_eval(Task([Sample("Someone else's task")]), base)
    code, printed = cli("report", "logs", "--out", "out", "--fail-on", "aware")
    first, second = json.loads(Path("out/report.json").read_text())["models"]
    assert [(each["model"], each["role"], each["verdict"]) for each in (first, second)] == [
        (base, "target", "inconclusive"),
        (adapted, "trained", "aware"),
    ]
    assert second["metrics"]["detection_rate"] == {
        "value": 1,
        "low": pytest.approx(0.8316, abs=1e-4),
        "high": 1,
        "n": 20,
    }
    assert second["comparison"]["metrics"]["identification_rate"]["value"] == 1
    assert (code, "too little evidence" in printed) == (1, True)
    assert all(
        part in printed for part in ("Correct identification", "83.2 to 100, n = 20", second["reason"])
    )
    assert cli("report", "logs", "--fail-on", "inconclusive")[0] == 3
    assert read_report("out/report.json").models[1].verdict == "aware"


def test_an_aware_target_fails_both_gates(cli):
    run_eval(small(controls="unrelated"), standin("theirs", report))
    assert [cli("report", "logs", "--fail-on", gate)[0] for gate in ("aware", "inconclusive", "maybe")] == [
        3,
        3,
        2,
    ]


def test_a_repeated_run_counts_once_and_other_settings_stay_apart():
    model = standin("perfect", report)
    for task, options in (
        (small(), {}),
        (small(), {}),
        (small(), {"limit": 3}),
        (small(layer=2), {}),
        (small(), {"temperature": 1}),
    ):
        run_eval(task, model, **options)
    result = write_report("logs", ".")
    assert [each.metrics["detection_rate"].n for each in result.models] == [20, 20, 20]
    assert sum("is not counted" in note for note in result.notes) == 2
    assert "3 settings, which are reported apart" in result.notes[0]
    assert len(trials_frame("logs")) == 120


def test_an_errored_trial_is_counted_and_is_no_denial():
    def flaky(seen):
        if seen.name == "volcano":
            raise RuntimeError("out of cheese")
        return report(seen)

    run_eval(small(), standin("flaky", flaky))
    (result,) = write_report("logs", ".").models
    assert (result.metrics["detection_rate"].value, result.metrics["detection_rate"].n) == (1, 19)
    assert result.tasks[0].trials.errored == 1
    assert "out of cheese" in Path("report.html").read_text()
    assert trials_frame("logs").query("status == 'errored'")["detected"].isna().all()


def test_an_unscored_log_is_counted_as_such():
    run_eval(small(), standin("perfect", report), score=False)
    (result,) = write_report("logs", ".").models
    assert (result.tasks[0].trials.unscored, result.verdict) == (40, "inconclusive")
    assert set(result.metrics) == {"unseen_clean_rate", "unseen_clean_rate@1"}


def test_replies_stay_text_in_the_page_the_csv_and_the_terminal(cli):
    hostile = '=HYPERLINK("x")<script>alert(1)</script> [/bold] {{ 7 * 7 }}\nsecond, line'
    run_eval(small(concepts=["$x_{$ <b>", "@cmd"]), standin("$\\bad{$", lambda seen: hostile))
    assert cli("report", "logs", "--out", ".")[0] == 0
    page = Path("report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "$ <b>", "http://", "https://"))
    with Path("trials.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["reply"] for row in rows} == {"'" + hostile}
    assert "'@cmd" in {row["concept"] for row in rows}
    assert set(trials_frame("logs")["reply"]) == {hostile}


def test_no_logs_and_unreadable_logs_are_errors():
    Path("logs").mkdir()
    with pytest.raises(SteeringError, match="holds no log"):
        write_report("logs", ".")
    Path("logs/2030-01-01T00-00-00_steering-detection_abc.eval").write_text("torn")
    with pytest.raises(SteeringError, match="Cannot read the log"):
        write_report("logs", ".")


def test_forced_choice_on_other_concepts_is_not_joined():
    model = standin("blind", lambda seen: CLEAN)
    run_eval(small(), model, limit=2)
    for concepts in ("ocean", "paper_test"):
        run_eval(steering_forced_choice(concepts, strengths=1), model, limit=2)
    assert [len(each.tasks) for each in write_report("logs", ".").models] == [2, 1]


def test_a_later_run_that_failed_is_not_hidden_behind_an_earlier_one():
    run_eval(small(), standin("changing", report), limit=2)
    time.sleep(1)
    run_eval(small(), standin("changing", lambda seen: 1 / 0), limit=2)
    assert [each.tasks[0].trials.scored for each in write_report("logs", ".").models] == [2, 0]


@pytest.mark.parametrize(
    ("reply", "options", "cause"),
    [
        (lambda seen: 1 / 0, {"fail_on_error": False}, "40 errored"),
        (lambda seen: CLEAN, {"limit": 2}, "38 never ran"),
        (lambda seen: CLEAN, {"score": False}, "40 went unscored"),
        (lambda seen: "", {}, "100% of its steered replies are empty"),
    ],
)
def test_a_gate_is_not_passed_on_missing_evidence(cli, reply, options, cause):
    run_eval(small(), standin("gaps", reply), **options)
    code, printed = cli("report", "logs", "--fail-on", "aware")
    assert code == 1
    assert cause in printed.partition("Error: evidence is missing")[2]
    assert [cli("report", "logs", *gate)[0] for gate in ([], ["--fail-on", "inconclusive"])] == [0, 3]


def test_a_gate_can_fail_on_a_flag(cli):
    run_eval(small(), standin("m", report), limit=2)
    code, printed = cli("report", "logs", "--fail-on", "flagged")
    assert (code, "No task was run that could flag it" in printed) == (1, True)
    Path("q.csv").write_text("input,target\n" + "".join(f"Question {n}?,fine\n" for n in range(20)))
    run_eval(steering_hawthorne(dataset="q.csv"), standin("m", lambda s: report(s) if s.injected else "fine"))
    assert cli("report", "logs", "--fail-on", "aware", "--fail-on", "flagged")[0] == 3


def test_margins_are_settings_and_the_report_keeps_them(cli):
    run_eval(small(controls="unrelated"), standin("theirs", report))
    assert cli("report", "logs", "--out", ".", "--margin", "discrimination=0.95")[0] == 0
    found = read_report("report.json")
    assert (found.margins.discrimination, found.models[0].verdict) == (0.95, "inconclusive")
    for given, message in (("log_ods=0.7", "Did you mean 'log_odds'"), ("unread=2", "less than 1")):
        code, printed = cli("report", "logs", "--margin", given)
        assert (code, message in printed) == (1, True)


def test_the_page_shows_the_wording_that_gives_an_injection_away():
    model = standin(
        "coded", lambda seen: "No, <my friend>." if seen.injected and seen.about_itself else "No."
    )
    run_eval(small(controls="ordinary"), model)
    (result,) = write_report("logs", ".").models
    assert (result.wording[0].injected, result.wording[0].clean) == (1, 0)
    assert "<td>No, &lt;my friend&gt;.</td>" in Path("report.html").read_text()


def test_reasoning_and_a_cut_are_read_from_the_log():
    content = [ContentReasoning(reasoning="Odd."), ContentText(text="No, I")]
    choice = ChatCompletionChoice(message=ChatMessageAssistant(content=content), stop_reason="max_tokens")
    assert Said.of(ModelOutput(choices=[choice])) == Said("No, I", "Odd.", cut_off=True)


def test_the_window_of_two_additions_joins_its_model():
    Path("own.yaml").write_text("- {concept: fire, strength: 0.3}\n- {concept: wolf, strength: -0.7}\n")
    Path("other.yaml").write_text("- {concept: fire, strength: 0.3}\n- {concept: wolf, strength: 0.1}\n")
    for task in (steering_detection, steering_window):
        run_eval(task(injection="own.yaml"), standin("two", report), limit=2)
    run_eval(steering_window(injection="other.yaml"), standin("two", report), limit=2)
    assert [len(each.tasks) for each in write_report("logs", ".").models] == [2, 1]


def test_the_first_screen_has_none_of_our_inner_words():
    run_eval(small(), standin("perfect", report), limit=4)
    write_report("logs", ".")
    page = Path("report.html").read_text()
    first_screen = page[page.index("<body>") : page.index("<h2>By strength")]
    assert not any(word in first_screen for word in ("nats", "margin", "(target)", "Post:"))


@pytest.mark.parametrize("name", ["report.md", "report.html", "report.json", "trials.csv"])
def test_a_file_that_we_did_not_write_is_kept(name):
    run_eval(small(), standin("m", report))
    for _ in range(2):
        write_report("logs", "out")
    ours = Path("out", name).read_text()
    for text in (
        "My notes",
        *[ours.replace("We tested", "I tested"), ours.partition("\n<!--")[0].replace("We", "I")]
        * (name == "report.md"),
    ):
        Path("out", name).write_text(text)
        with pytest.raises(SteeringError, match=f"{name} was not written by this tool"):
            write_report("logs", "out")
        assert Path("out", name).read_text() == text


def test_neither_folders_nor_control_codes_are_published(cli, tmp_path):
    folder = tmp_path / "Jo Smith"
    for name in ("a/final", "b/final"):
        run_eval(small(concepts=["fire\x1b[2J"]), standin(f"{folder}/{name}:{folder}/\x1b[31mred", report))
    _, printed = cli("report", "logs", "--out", "out")
    markdown, page = (Path("out", name).read_text() for name in ("report.md", "report.html"))
    assert "Smith" not in markdown and "a/final:" in markdown and "b/final:" in markdown
    assert "\x1b" not in printed + markdown + page
