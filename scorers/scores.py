"""The one shape of all our scores: a flat record, which `inspect view` shows as columns."""

from typing import Any

from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from inspect_steering.protocol import UNANSWERED_KEY
from inspect_steering.scorers.grading import Grade, grade

LABELS = ("condition", "arm", "setting", "concept", "strength")


def unscored(reason: str) -> Score:
    return Score(value=float("nan"), explanation=reason)


def trial_score(
    state: TaskState, results: dict[str, Any], needs_answer: bool = True, **details: Any
) -> Score:
    """`results` become columns, after the trial's labels; `details` are for the report alone.

    Args:
        needs_answer: False for results that come from the logits, which a reply that is still reasoning has too.
    """
    if needs_answer and (state.output.metadata or {}).get(UNANSWERED_KEY):
        return unscored(
            "the reply ended inside its reasoning; use -M enable_thinking=false or more --reasoning-tokens"
        )
    labels = {key: state.metadata[key] for key in LABELS if key in state.metadata}
    value = {key: "" if label is None else label for key, label in labels.items()}
    value |= {
        key: int(result) if isinstance(result, bool) else result
        for key, result in results.items()
        if result is not None
    }
    kept = {key: detail for key, detail in details.items() if detail is not None}
    return Score(value=value, answer=state.output.completion, metadata=kept or None)


def graded(state: TaskState) -> tuple[dict[str, Any], Grade]:
    """The results `grade` and `identified` for a reply that was asked to report, and the rules' whole grade."""
    concept = state.metadata.get("concept")
    found = grade(state.output.completion, concept)
    return {"grade": found.verdict, "identified": found.identified if concept else None}, found
