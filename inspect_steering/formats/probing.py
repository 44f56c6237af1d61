"""What `probe` stores: `probe.json` for pairs, and a line of `tokens.jsonl` for each sample of a log."""

from statistics import fmean

from pydantic import BaseModel

from inspect_steering.files.storage import FORMAT_VERSION
from inspect_steering.formats.report import Estimate


class PairsResult(BaseModel):
    """How well a direction separates pairs that it was not made from.

    Attributes:
        layer: The block to use. It was chosen on `chosen_on` pairs, and every figure is from `pairs` others.
        aurocs: Of positive against negative sides, at each block.
        baseline: The same for a classifier that sees only each side's words and length.
    """

    format_version: int = FORMAT_VERSION
    vectors: str
    layer: int
    chosen_on: int
    pairs: int
    aurocs: dict[int, Estimate]
    baseline: Estimate
    notes: list[str]


class ProbedTurn(BaseModel):
    """`is_reply` is false for text that the model was given, such as an example answer or the start of a reply."""

    role: str
    is_reply: bool
    tokens: list[str]
    scores: list[float]


class ProbedSample(BaseModel):
    """Each message of a sample, as the model first met or wrote it. `steered` says that any call was."""

    format_version: int = FORMAT_VERSION
    log: str
    id: str
    epoch: int
    steered: bool
    turns: list[ProbedTurn]

    @property
    def score(self) -> float | None:
        """The mean over the tokens of the replies."""
        scores = [score for turn in self.turns if turn.is_reply for score in turn.scores]
        return fmean(scores) if scores else None


class LogsResult(BaseModel):
    """`highest` are the samples on the page, and `notes` say how the text was read."""

    vectors: str
    layer: int
    samples: int
    highest: list[ProbedSample]
    notes: list[str]
