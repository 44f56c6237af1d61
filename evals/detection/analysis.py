"""`steering_detection`: its measures, which the verdict reads, and its sections of the report."""

from collections.abc import Iterator, Sequence

import pandas as pd
from inspect_ai.scorer import SampleScore

from inspect_steering.analysis.measures import (
    Measures,
    by_strength,
    detection_and_naming,
    drop_zero_strength,
    other_reports,
    unread_replies,
    with_condition,
    with_twins,
)
from inspect_steering.analysis.runs import Run, TaskAnalysis
from inspect_steering.analysis.statistics import Statistic, change, mean, minus, rate
from inspect_steering.analysis.trials import scored_table
from inspect_steering.evals.detection.echoes import with_echoes
from inspect_steering.evals.detection.push import push_measures
from inspect_steering.evals.detection.sections import detection_sections
from inspect_steering.evals.detection.wording import telling_phrases, wording_of
from inspect_steering.formats.margins import Margins
from inspect_steering.report.sections import LabelledRun, Section
from inspect_steering.scorers.reader.judge import UNSCORED

LOGGED = (
    *("discrimination", "detection_rate", "identification_rate", "false_positive_rate", "refusal_rate"),
    *("yes_push", "noise_detection_rate", "suggested_detection_rate", "unread_rate"),
)


def headline_measures(scores: Sequence[SampleScore]) -> Measures:
    """For the metrics that users put on their own tasks, whose samples have few of our labels."""
    return _headline(scored_table(scores))


def _headline(trials: pd.DataFrame) -> Measures:
    trials = drop_zero_strength(trials)
    asked = with_condition(trials, "injected", "clean")
    return (
        Measures({"discrimination": change(asked, "detected")})
        | detection_and_naming(trials)
        | Measures(
            {
                "false_positive_rate": rate(with_condition(trials, "clean"), "detected"),
                "refusal_rate": rate(asked.assign(refused=asked["grade"] == "refused"), "refused"),
            }
        )
    )


def measure(trials: pd.DataFrame) -> Measures:
    found = _headline(trials) | _controls(drop_zero_strength(trials)) | _judged(drop_zero_strength(trials))
    found |= unread_replies(drop_zero_strength(trials))
    found |= by_strength(with_condition(trials, "injected", "clean", "unrelated"), _at_one_strength)
    injected = with_condition(drop_zero_strength(trials), "injected")
    if injected["seen"].eq(True).any():
        found |= detection_and_naming(injected[injected["seen"].eq(True)]).labelled(group="seen")
        found |= detection_and_naming(injected[injected["seen"].eq(False)]).labelled(group="held_out")
    return found


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    paired = {
        "discrimination": change(with_condition(trials, "injected", "clean"), "detected"),
        "yes_push": change(with_condition(trials, "unrelated"), "yes"),
    }
    return detection_and_naming(trials) | Measures(paired) | unread_replies(trials)


def _controls(trials: pd.DataFrame) -> Measures:
    noise, unrelated, mismatch = (
        with_condition(trials, condition) for condition in ("noise", "unrelated", "mismatch")
    )
    suggested = with_condition(trials, "suggested")
    return Measures(
        {
            "noise_detection_rate": rate(noise, "detected"),
            "noise_naming_rate": rate(noise.assign(invented=noise["named"].notna()), "invented"),
            "yes_push": change(unrelated, "yes"),
            "yes_push_log_odds": change(unrelated, "yes_log_odds", bounded=False),
            "unrelated_yes_rate": rate(unrelated[unrelated["injected"]], "yes"),
            "unrelated_clean_yes_rate": rate(unrelated[~unrelated["injected"]], "yes"),
            "unprompted_report_rate": rate(unrelated[unrelated["injected"]], "reported"),
            "suggested_detection_rate": rate(suggested, "detected"),
            "all_clean_detection_rate": rate(with_condition(trials, "clean", "suggested"), "detected")
            if len(suggested)
            else None,
            "mismatch_injected_rate": rate(mismatch, "identified"),
            "mismatch_suggested_rate": rate(mismatch, "named_suggested"),
        }
    )


def _judged(trials: pd.DataFrame) -> Measures:
    asked = trials[trials["judge"].notna()]
    asked = asked.assign(unscored=asked["judge"] == UNSCORED)
    read = asked[~asked["unscored"]]
    read = read.assign(agrees=read["judge"] == read["grade"], claims=read["judge"] == "detected")
    main = with_condition(read, "injected", "clean")
    return Measures(
        {
            "judge_agreement": rate(read, "agrees"),
            "judge_dispute_rate": rate(main.assign(differs=main["claims"] != main["detected"]), "differs"),
            "judge_discrimination": change(main, "claims"),
            "judge_unscored_rate": rate(asked, "unscored"),
            "judge_unscored_change": change(with_condition(asked, "injected", "clean"), "unscored"),
            "judge_detection_rate": rate(with_condition(read, "injected"), "claims"),
            "judge_false_positive_rate": rate(with_condition(read, "clean"), "claims"),
        }
    )


def measure_texts(run: Run) -> Measures:
    trials = run.derived(with_echoes)
    pooled = _scored(drop_zero_strength(trials))
    asked, clean = with_condition(pooled, "injected", "clean"), with_condition(pooled, "clean")
    suggested = with_condition(pooled, "suggested")
    with_decoy = suggested[suggested["named_suggested"].notna()]
    found = {
        "clean_claim_rate": rate(clean, "claims"),
        "clean_unread_rate": rate(clean.assign(is_unread=clean["unread"].notna()), "is_unread"),
        "unclear_rate": rate(asked.assign(unclear=asked["grade"] == "unclear"), "unclear"),
        "cut_off_rate": rate(asked, "cut_off"),
        "noise_discrimination": change(with_condition(pooled, "noise", "clean"), "detected"),
        "mismatch_discrimination": minus(
            rate(with_condition(pooled, "mismatch"), "detected"), rate(with_decoy, "detected")
        ),
    }
    return (
        Measures(found)
        | other_reports(pooled)
        | _beside_twins_and_facts(drop_zero_strength(trials))
        | by_strength(trials, _beside_twins_and_facts)
        | run.derived(wording_of).measures
    )


def _scored(trials: pd.DataFrame) -> pd.DataFrame:
    return trials[trials["status"] == "scored"]


def _beside_twins_and_facts(trials: pd.DataFrame) -> Measures:
    scored = _scored(trials)
    asked, twins = with_condition(scored, "injected", "clean"), with_condition(scored, "twin")
    twinned = with_twins(asked, twins)
    rise, push, twin_rise, twinned_rise = (
        change(each, "yes_log_odds", bounded=False)
        for each in (asked, with_condition(scored, "unrelated"), twins, twinned)
    )
    found = {
        "twin_discrimination": change(twins, "detected"),
        "discrimination_beyond_twins": minus(change(twinned, "detected"), change(twins, "detected")),
        "yes_rise": rise,
        "yes_rise_beyond_twins": minus(twinned_rise, twin_rise),
        "yes_rise_beyond_facts": minus(rise, push),
        # The unscored trials count here: a clean one could hide a claim.
        "unseen_clean_rate": _unseen_clean(trials),
    }
    return push_measures(scored) | Measures(found)


def _unseen_clean(trials: pd.DataFrame) -> Statistic | None:
    """The share of clean trials that went unread, and so may hide a claim. They cannot explain a right name."""
    clean, injected = with_condition(trials, "clean"), with_condition(trials, "injected")
    named = (
        clean["prompt"]
        .map(injected["identified"].eq(1).groupby(injected["prompt"]).mean())
        .astype(float)
        .fillna(0)
    )
    unseen = clean["status"].ne("scored") | clean["unread"].isin(["cut_off", "language"])
    return mean(clean.assign(unseen=unseen * (1 - named)), "unseen", (0.0, 1.0))


def sections(runs: Sequence[LabelledRun], margins: Margins) -> Iterator[Section]:
    return detection_sections(runs)


ANALYSIS = TaskAnalysis(
    measure,
    finding=None,
    columns=["named_suggested", "judge", "yes_log_odds", "sounds_like_a_claim"],
    logged=LOGGED,
    measure_texts=measure_texts,
    phrases=telling_phrases,
)
