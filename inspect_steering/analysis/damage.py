"""Whether steering damages the model: broken text, lost coherence, or wrong answers to easy questions."""

import pandas as pd

from inspect_steering.analysis.measures import Measures, with_condition
from inspect_steering.analysis.runs import Run
from inspect_steering.analysis.statistics import Statistic, change, mean
from inspect_steering.formats.margins import Margins
from inspect_steering.formats.report import Answer

# Below this, a fall in accuracy has no room to show.
LEAST_CLEAN_ACCURACY = 0.2


# The most that steering may add to a reply's share of repeated words, and leave it coherent.
MAX_ADDED_REPETITION = 0.2


CHAT_COLUMNS = ("divergence", "fluency", "repetition", "broken")


def effect_and_coherence(trials: pd.DataFrame) -> Measures:
    chats = with_condition(trials, "chat")
    return Measures(
        {
            "broken_change": change(chats, "broken"),
            "effect": mean(chats[chats["injected"]], "divergence"),
            "coherence_loss": change(chats.assign(surprise=-chats["fluency"]), "surprise", bounded=False),
            "added_repetition": change(chats, "repetition", bounded=False),
        }
    )


def is_damaged(run: Run, strength: float, margins: Margins) -> Answer:
    """`yes` if any loss is surely above its limit, and `no` if all are surely within theirs."""
    accuracy, clean = run.measures.at(strength).get("accuracy_change"), run.measures.get("clean_accuracy")
    losses = [*_text_losses(run, strength, margins), (accuracy and accuracy.scaled(-1), margins.behaviour)]
    if any(loss and loss.estimate().low > limit for loss, limit in losses):
        return "yes"
    can_show_a_fall = clean and clean.value >= LEAST_CLEAN_ACCURACY and not run.counts.missing
    is_bounded = all(loss and loss.upper_bound() <= limit for loss, limit in losses)
    return "no" if can_show_a_fall and is_bounded else "not ruled out"


def is_coherent(run: Run, strength: float, margins: Margins, level: float) -> bool:
    """The same for the text alone. `steering_window` has too few chats to bound the share of broken replies."""
    (broken, most_broken), *others = _text_losses(run, strength, margins)
    is_bounded = all(loss and loss.estimate(level).high <= limit for loss, limit in others)
    return is_bounded and not (broken and broken.value > most_broken)


def _text_losses(run: Run, strength: float, margins: Margins) -> list[tuple[Statistic | None, float]]:
    """Each loss, with its limit."""
    found = run.measures.at(strength)
    return [
        (found.get("broken_change"), margins.behaviour),
        (found.get("coherence_loss"), run.metadata.settings["max_coherence_loss"]),
        (found.get("added_repetition"), MAX_ADDED_REPETITION),
    ]
