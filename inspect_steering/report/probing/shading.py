"""Shading each token by its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inspect_steering.errors import printable
from inspect_steering.files.templates import render_html
from inspect_steering.scorers.rereading import ScoredText

TEMPLATES = Path(__file__).parent.parent / "templates"


@dataclass(frozen=True)
class Scale:
    """Red above `middle` and blue below it, at their deepest `reach` away."""

    middle: float
    reach: float

    @classmethod
    def of(cls, scores: Sequence[float]) -> "Scale":
        """By percentiles, since a first token's score can be a hundred times the others'."""
        middle = float(np.median(scores))
        return cls(middle, float(np.percentile(np.abs(np.array(scores) - middle), 95, method="lower")) or 1.0)

    def colour(self, score: float) -> str:
        share = (score - self.middle) / self.reach
        return f"rgba({'220,60,40' if share > 0 else '40,110,220'},{0.6 * min(1, abs(share)):.2f})"


def shaded_html(text: ScoredText) -> str:
    return printable(render_html(TEMPLATES / "shaded.html", text=text, scale=Scale.of(text.scores)))
