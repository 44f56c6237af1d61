"""Multiple choice read from the logits, under letters that are drawn afresh, so that no letter means anything."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from inspect_ai.dataset import Sample

from inspect_steering.evals.trials import trial
from inspect_steering.formats.protocol import Readouts
from inspect_steering.injection import Injection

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
