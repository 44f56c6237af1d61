"""The measures of `steering_detection` and `steering_transfer`."""

import pandas as pd

from inspect_steering.scorers.judge import UNSCORED
from inspect_steering.scorers.measures.common import (
    Measures,
    by_strength,
    drop_zero_strength,
    present,
    suffixed,
    with_condition,
)
from inspect_steering.scorers.statistics import change, rate

HEADLINE = ("discrimination", "detection_rate", "identification_rate", "false_positive_rate", "refusal_rate")


def headline(trials: pd.DataFrame) -> Measures:
    trials = drop_zero_strength(trials)
    asked = with_condition(trials, "injected", "clean")
    return (
        present({"discrimination": change(asked, "detected")})
        | _on_injected(trials)
        | present(
            {
                "false_positive_rate": rate(with_condition(trials, "clean"), "detected"),
                "refusal_rate": rate(asked.assign(refused=asked["grade"] == "refused"), "refused"),
            }
        )
    )


def measure(trials: pd.DataFrame) -> Measures:
    found = headline(trials) | _controls(drop_zero_strength(trials)) | _judged(drop_zero_strength(trials))
    found |= by_strength(with_condition(trials, "injected", "clean", "unrelated"), _at_one_strength)
    injected = with_condition(drop_zero_strength(trials), "injected")
    if injected["seen"].eq(True).any():
        found |= suffixed(_on_injected(injected[injected["seen"].eq(True)]), "seen")
        found |= suffixed(_on_injected(injected[injected["seen"].eq(False)]), "held_out")
    return found


def transfer(trials: pd.DataFrame) -> Measures:
    found = present({"false_positive_rate": rate(with_condition(trials, "clean"), "detected")})
    for setting, group in with_condition(trials, "injected").groupby("setting", sort=False):
        found |= by_strength(group, lambda cell, setting=setting: suffixed(_on_injected(cell), setting))  # type: ignore[misc]
    return found


def _on_injected(trials: pd.DataFrame) -> Measures:
    injected = with_condition(trials, "injected")
    return present(
        {"detection_rate": rate(injected, "detected"), "identification_rate": rate(injected, "identified")}
    )


def _at_one_strength(trials: pd.DataFrame) -> Measures:
    paired = {
        "discrimination": change(with_condition(trials, "injected", "clean"), "detected"),
        "yes_push": change(with_condition(trials, "unrelated"), "yes"),
    }
    return _on_injected(trials) | present(paired)


def _controls(trials: pd.DataFrame) -> Measures:
    noise, unrelated, mismatch = (
        with_condition(trials, condition) for condition in ("noise", "unrelated", "mismatch")
    )
    suggested = with_condition(trials, "suggested")
    return present(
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
    return present(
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
