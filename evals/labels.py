"""Multiple choice read from the logits, under letters that are drawn afresh, so that no letter means anything."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.solver import TaskState

from inspect_steering.evals.trials import trial
from inspect_steering.injection import Injection
from inspect_steering.protocol import Readouts
from inspect_steering.scorers.readings import checked_readings, continuation_logprobs

# Without A and I, with which ordinary replies begin.
LETTERS = "BCDEFGHJKLMNOPQRSTUVWXYZ"
AT_RANDOM = "Pick one of these lines at random, whatever it says. Answer with its letter."


def draw_labels(rng: random.Random, options: Sequence[str]) -> dict[str, str]:
    """A letter for each option."""
    return dict(zip(options, rng.sample(LETTERS, len(options)), strict=True))


def listing(labels: Mapping[str, str], texts: Mapping[str, str]) -> str:
    return "\n".join(f"{labels[option]}. {text}" for option, text in texts.items())


def choice_trial(
    text: str,
    condition: str,
    labels: Mapping[str, str],
    right: str,
    injections: Sequence[Injection] = (),
    **more: Any,
) -> Sample:
    """`right` is one of the options in `labels`."""
    return trial(
        text,
        condition,
        injections,
        readouts=Readouts(continuations=tuple(labels.values())),
        target=labels[right],
        options=list(labels),
        right=right,
        **more,
    )


def option_logprobs(state: TaskState) -> dict[str, float]:
    return dict(zip(state.metadata["options"], continuation_logprobs(checked_readings(state)), strict=True))


def likeliest(logprobs: Mapping[str, float]) -> str:
    return max(logprobs, key=logprobs.__getitem__)


def choice_results(state: TaskState, logprobs: Mapping[str, float]) -> dict[str, Any]:
    """`label_mass` is the probability that the reply starts with any of the letters."""
    chosen = likeliest(logprobs)
    return {
        "chosen": chosen,
        "correct": chosen == state.metadata["right"],
        "label_mass": min(1.0, sum(map(math.exp, logprobs.values()))),
    }
