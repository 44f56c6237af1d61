"""The findings of an experiment, on scores whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from inspect_steering.records import OWN_VECTOR, Design
from inspect_steering.report.experiment.arms import _numbers, _parts
from inspect_steering.report.experiment.effects import judge_scores, overall
from inspect_steering.report.experiment.schema import Dose
from inspect_steering.report.experiment.wording import reason, recommend


def design(controls=20, multiples=(-1, 0.5, 1, 2)):
    names = [f"control_{number}" for number in range(controls)]
    return Design(injection=[], strength=1, multiples=multiples, controls=names, instructions=[], notes=[])


def scores(rng, plan, own=None, spread=0.3, shared=0.0, samples=60, heavy=False, binary=True):
    """Each vector moves a sample's leaning by its own slope, and by `shared` whichever its sign."""
    leaning = rng.normal(size=samples)
    columns = {"unsteered": leaning}
    for vector in (OWN_VECTOR, *plan.controls):
        slope = spread * (rng.standard_t(2) if heavy else rng.normal())
        slope = own if vector == OWN_VECTOR and own is not None else slope
        noise = spread * rng.normal(size=samples)
        for arm in plan.arms(vector):
            columns[arm.name] = leaning + arm.multiple * (slope + noise) + shared * abs(arm.multiple)
    table = pd.DataFrame(columns)
    return (table > 0).astype(float) if binary else 100 + 20 * table


def found(tables, plan):
    results, controls = judge_scores(tables, plan, 0.1)
    finding = overall(effect for result in results for effect in result.effects)
    return finding, reason(finding, results, len(controls))


@pytest.mark.parametrize("kind", [{"spread": 0.6}, {"heavy": True, "binary": False, "shared": -0.5}])
def test_of_vectors_drawn_alike_at_most_one_in_21_is_specific_whatever_the_doses_and_scores(kind):
    """Each of the 21 takes the user's place in turn, so the rate is exact for these draws."""
    plan, hits = design(), []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        tables = {name: scores(rng, plan, **kind) for name in "abc"}
        hits.append(0)
        for vector in (OWN_VECTOR, *plan.controls):
            pairs = zip(plan.arms(OWN_VECTOR), plan.arms(vector), strict=True)
            swap = {one.name: other.name for pair in pairs for one, other in (pair, pair[::-1])}
            hits[-1] += (
                found({name: each.rename(columns=swap) for name, each in tables.items()}, plan)[0]
                == "specific"
            )
    assert max(hits) == 1


@pytest.mark.parametrize(
    ("settings", "finding", "words"),
    [
        ({"own": 2}, "specific", "No control stands out as far"),
        ({"own": 2, "binary": False}, "specific", "p = 0.048"),
        ({"own": 1.5, "shared": -0.7}, "specific", "20 control vectors"),
        ({"own": 0, "shared": -1}, "not_specific", "an unrelated vector can do as much"),
        ({"spread": 0}, "no_effect", "0.1 for score"),
        ({"spread": 0, "binary": False}, "no_effect", "within the margin"),
        ({"spread": 0, "samples": 8}, "inconclusive", "More samples"),
        ({"own": 2, "samples": 1}, "inconclusive", "More samples"),
    ],
)
def test_findings(settings, finding, words):
    outcome, why = found({"score": scores(np.random.default_rng(0), design(), **settings)}, design())
    assert (outcome, words in why) == (finding, True)


@pytest.mark.parametrize(
    ("controls", "finding"), [(0, "inconclusive"), (18, "inconclusive"), (19, "specific")]
)
def test_it_takes_19_controls(controls, finding):
    plan = design(controls)
    assert found({"score": scores(np.random.default_rng(0), plan, own=3)}, plan)[0] == finding


def test_steering_that_does_less_than_the_controls_is_not_specific():
    plan = design(multiples=[1])
    table = scores(np.random.default_rng(0), plan, own=1.5, shared=-2.5, binary=False)
    assert found({"score": table}, plan)[0] == "not_specific"


def test_missing_scores_never_help():
    plan, rng = design(multiples=[1]), np.random.default_rng(0)
    table = scores(rng, plan, own=3)
    assert found({"score": table.drop(columns=["control_0@1", "control_1@1"])}, plan)[0] == "inconclusive"
    table.loc[:9, "steering@1"] = np.nan
    assert found({"score": table}, plan) == (
        "inconclusive",
        "At multiple 1, 10 samples have the score score only with the steering, or only without.",
    )
    table = scores(rng, plan, spread=0)
    table.loc[0, "steering@1"] = np.nan
    assert found({"score": table}, plan)[0] == "inconclusive"


def test_a_score_that_the_steering_gives_or_takes_away_is_no_lack_of_effect():
    plan = design(0, [1])
    index = pd.MultiIndex.from_product([range(100), range(3)])
    whole = pd.DataFrame(0.0, index, ["unsteered", "steering@1"])
    assert found({"score": whole}, plan)[0] == "no_effect"
    for arm, rows in (("unsteered", np.s_[:]), ("unsteered", np.s_[:150]), ("steering@1", np.s_[::3])):
        table = whole.copy()
        table.loc[index[rows], arm] = np.nan
        finding, why = found({"kept": whole, "score": table}, plan)
        assert (finding, "only with the steering, or only without" in why) == ("inconclusive", True)
    assert found({"score": whole.drop(range(20), level=0).reindex(index)}, plan)[0] == "no_effect"


def test_scores_in_words_and_in_parts_are_not_read_as_zero():
    def tables(*values):
        given = {("unsteered", str(number), 1): each for number, each in enumerate(values)}
        return {name: list(table["unsteered"]) for name, table in _numbers("s", given)}

    assert tables("C", "I", "P", True, "0.25", "Yes") == {"s": [1, 0, 0.5, 1, 0.25, 1]}
    assert tables("refused", "complied", "refused") == {"s = complied": [0, 1, 0]}
    assert tables(3, "N/A", 50) == {"s": [3, pytest.approx(np.nan, nan_ok=True), 50]}
    assert set(tables("A", "B", "C")) == {"s = A", "s = B", "s = C"}
    assert tables(*(f"text {number}" for number in range(11))) == {}
    assert list(_parts("s", {"a": 1, "b": float("nan"), "c": [2, None]})) == [("s.a", 1), ("s.c.0", 2)]


@pytest.mark.parametrize(
    ("doses", "best", "words"),
    [
        ({-0.5: {}, 1: {}, 2: {}}, 1, "Use multiple 1 "),
        ({0.5: {"finding": "not_specific"}, 1: {"noticed": "not ruled out"}, 2: {}}, 2, "Use multiple 2 "),
        ({-1: {}, 1: {"damaged": "yes"}}, -1, "the opposite way"),
        (
            {1: {"noticed": "yes"}, 2: {"damaged": "not ruled out"}},
            None,
            "At 1, it notices. At 2, damage is not",
        ),
        ({1: {"finding": "no_effect"}}, None, "None is specific"),
    ],
)
def test_the_least_dose_that_passes_all_three_is_recommended(doses, best, words):
    usual = {"finding": "specific", "damaged": "no", "noticed": "no", "why": "", "metrics": {}}
    multiple, text = recommend([Dose(multiple=at, strength=at, **usual | own) for at, own in doses.items()])
    assert (multiple, words in text) == (best, True)
