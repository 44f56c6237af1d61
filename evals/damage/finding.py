"""At which strengths steering damages the model."""

from inspect_steering.results.margins import Margins
from inspect_steering.results.parts import Answer, Finding
from inspect_steering.results.runs import Run
from inspect_steering.scorers.answers import LEAST_CLEAN_ACCURACY
from inspect_steering.scorers.measures import MAX_ADDED_REPETITION


def is_damaged(run: Run, strength: float, margins: Margins) -> Answer:
    """`no` takes a one-sided bound within the limit on each loss, and `yes` an interval beyond it on one."""
    found, clean = run.measures.at(strength), run.measures.get("clean_accuracy")
    accuracy = found.get("accuracy_change")
    limits = [
        (found.get("coherence_loss"), run.metadata.settings["max_coherence_loss"]),
        (found.get("added_repetition"), MAX_ADDED_REPETITION),
        (accuracy and accuracy.scaled(-1), margins.behaviour),
    ]
    if any(loss and loss.estimate().low > limit for loss, limit in limits):
        return "yes"
    can_show_a_fall = clean and clean.value >= LEAST_CLEAN_ACCURACY and not run.counts.missing
    is_bounded = all(loss and loss.upper_bound() <= limit for loss, limit in limits)
    return "no" if can_show_a_fall and is_bounded else "not ruled out"


def finding(run: Run, margins: Margins) -> Finding:
    found = {each: is_damaged(run, each, margins) for each in sorted(run.metadata.plan.strengths)}
    sentences = {"no": "It is undamaged", "not ruled out": "Damage is not ruled out", "yes": "It is damaged"}
    return Finding(
        " ".join(
            f"{sentence} at strength {listed}."
            for answer, sentence in sentences.items()
            if (listed := ", ".join(f"{each:g}" for each in found if found[each] == answer))
        )
    )
