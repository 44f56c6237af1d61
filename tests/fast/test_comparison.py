"""Models against a baseline, and the text to paste."""

from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from inspect_steering.evals import steering_detection, steering_forced_choice
from inspect_steering.formats.margins import Margins
from inspect_steering.report import write_report
from inspect_steering.report.results import build_report
from tests.conftest import run_eval
from tests.judging import judged, run_of
from tests.standins import CLEAN, report, standin


def reporting(share):
    return lambda seen: report(seen) if seen.about_itself and seen.taste.random() < share else CLEAN


def compared(earlier, later, trials=80, **changes):
    settings = {"strengths": 1, "trials": trials, "controls": "unrelated"}
    runs = [
        run_of(standin("runs/first/final", earlier), steering_detection(**settings)),
        run_of(standin("runs/second/final", later), steering_detection(**settings | changes)),
    ]
    return build_report(runs, [], Margins(), "first/final")


@pytest.mark.parametrize(
    ("earlier", "later", "trials", "increased"),
    [
        (reporting(0), reporting(0.6), 80, True),
        (reporting(0.4), reporting(0.9), 80, True),
        (reporting(0.9), reporting(0.9), 80, False),
        (reporting(0.9), reporting(0), 80, False),
        (reporting(0), reporting(0), 10, None),
        (reporting(0), lambda seen: "Yes." if seen.injected else "No.", 80, None),
        (reporting(0), lambda seen: "", 80, None),
    ],
)
def test_the_gate_on_an_increase(earlier, later, trials, increased):
    found, columns = compared(earlier, later, trials)
    assert [column.label for column in columns] == ["first/final", "second/final"]
    assert found.models[1].comparison.increased is increased
    assert (found.fails("increase"), bool(found.gaps("increase"))) == (increased is True, increased is None)


def test_other_trials_are_not_compared_and_do_not_pass():
    found, _ = compared(reporting(0), reporting(1), 10, strengths=2)
    assert not found.fails("increase")
    assert "No baseline had the same trials" in found.gaps("increase")[0]


@pytest.mark.parametrize(
    ("base", "baseline", "outcome"), [(0, 0.9, (False, False)), (None, 0, (False, True))]
)
def test_an_adapter_as_baseline_is_not_judged_and_its_base_is(base, baseline, outcome):
    task = steering_detection(strengths=1, trials=80, controls="unrelated")
    scripts = {
        "model": (lambda seen: "") if base is None else reporting(base),
        "model:tuned": reporting(baseline),
    }
    runs = [
        run_of(standin(name, script), task) for name, script in (scripts | {"other": reporting(0)}).items()
    ]
    found, _ = build_report(runs, [], Margins(), "tuned")
    assert (found.fails("increase"), bool(found.gaps("increase"))) == outcome


@pytest.mark.parametrize("trials", [1, 2])
def test_fewer_trials_than_strengths_are_inconclusive(trials):
    tasks = [steering_detection(trials=trials), steering_forced_choice(trials=trials)]
    assert judged([run_of(standin("few", reporting(0)), task) for task in tasks]).verdict == "inconclusive"


def test_users_text_stays_text_in_the_markdown():
    text = "*a* <img src=x> [b](http://c.d) | `e` $f$ _g_ &amp;"
    task = steering_detection(injection={"concept": text, "layer": 2}, trials=2, controls="clean")
    run_eval(task, standin("__init__", reporting(0)))
    write_report("logs", ".")
    parsed = MarkdownIt("commonmark").enable("table").parse(Path("report.md").read_text())
    inline = [child for token in parsed for child in token.children or ()]
    assert [each.type for each in inline if each.type != "text"] == ["strong_open", "strong_close"]
    assert all(
        part in "".join(each.content for each in inline) for part in (text, "standin/__init__", "n = 2")
    )
