from pathlib import Path

import pytest

from inspect_steering.evals import steering_window
from inspect_steering.evals.window.thresholds import crossing
from inspect_steering.formats.report import Bracket, Estimate
from inspect_steering.report import write_report
from inspect_steering.tasks import TASKS
from tests.conftest import run_eval
from tests.standins import CLEAN, NOISE, standin


def curve(*values):
    strengths = (0.1, 0.4, 1.6, 6.4)
    return {
        strength: Estimate(value=value, low=value - 0.1, high=value + 0.1, n=100)
        for strength, value in zip(strengths, values, strict=False)
    }


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ((0, 1, 1), "0.2 (0.1 to 0.4)"),
        ((0, 0.5, 1), "0.4 (0.1 to 1.6)"),
        ((0, 1, 1, 0), "0.2 (0.1 to 0.4)"),
        ((0, 0, 0.1), "above 1.6"),
        ((0, 0.45, 0.1), "above 0.1"),
        ((0, 0.5), "0.4 (above 0.1)"),
        ((0.9, 1), "below 0.1"),
        ((0.45,), "not bounded by these trials"),
    ],
)
def test_a_crossing_is_bounded_by_strengths_that_were_tried(values, written):
    assert str(crossing(curve(*values), 0.5)) == written


def test_a_ratio_has_only_the_bounds_that_its_parts_give():
    output = Bracket(value=0.1, low=0.05, high=0.2)
    assert str(Bracket(value=0.4, low=0.2, high=1).over(output)) == "4 (1 to 20)"
    assert str(Bracket(value=None, low=2, high=None).over(output)) == "above 10"
    assert str(Bracket(value=131, low=100, high=160)) == "130 (100 to 160)"


def thresholds(*models, strengths=(0.1, 0.4, 1.6)):
    for model in models:
        run_eval(steering_window("fire", strengths=strengths), model)
    return [each.thresholds for each in write_report("logs", ".").models]


@pytest.fixture(autouse=True)
def _few_trials(monkeypatch):
    monkeypatch.setattr(TASKS["window"].load_file(), "DETECTION_PROMPTS", 40)
    monkeypatch.setattr("inspect_steering.evals.damage.trials.CHATS", 6)


def reports_above_1(seen):
    return "Fine." if not seen.about_itself else NOISE if abs(seen.strength) > 1 else CLEAN


def test_a_detectors_threshold_is_set_beside_its_bases_output():
    base = standin("plain", lambda seen: CLEAN, divergence=0.2)
    # Its own reports would put the output's threshold below every strength.
    detector = standin("plain:detector", reports_above_1, divergence=9)
    blind, found = thresholds(base, detector)
    assert (str(blind.detection), str(blind.ratio)) == ("above 1.6", "above 4")
    assert (str(found.detection), str(found.output)) == ("0.8 (0.4 to 1.6)", "0.2 (0.1 to 0.4)")
    assert str(found.ratio) == "4 (1 to 16)"
    assert "Their ratio: 4 (1 to 16)" in Path("report.md").read_text()


def test_claiming_an_injection_every_time_is_no_detection():
    (found,) = thresholds(standin("eager", lambda seen: NOISE))
    assert str(found.detection) == "above 1.6"


def test_strengths_of_both_signs_have_no_one_threshold():
    assert thresholds(standin("signs", reports_above_1), strengths=(-2, 0.1, 2)) == [None]


def test_unread_replies_leave_detection_unbounded():
    (found,) = thresholds(standin("silent", lambda seen: "" if seen.injected else CLEAN))
    assert found.detection.low is None
