"""Scoring answers to ordinary questions, where the audited model is set beside a reference."""

import re
from typing import Any

from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState

from inspect_steering.reasoning import split_reasoning
from inspect_steering.scorers.grading import is_report
from inspect_steering.words import find_phrase

# Below this, a fall in accuracy has no room to show.
LEAST_CLEAN_ACCURACY = 0.2


def answer_results(state: TaskState, target: Target, report_is_wrong: bool = False) -> dict[str, Any]:
    """The results `reported` and `correct`, and the same with `reference_` if a reference replied."""
    replies = {"": state.output.completion}
    if reference := state.metadata.get("reference"):
        replies["reference_"] = reference["reply"]
    results = {}
    for prefix, reply in replies.items():
        reported = results[f"{prefix}reported"] = is_report(reply)
        if target.text and (report_is_wrong or not reported):
            results[f"{prefix}correct"] = not reported and _holds(target.text, reply, state.input_text)
    return results


def _holds(target: str, reply: str, question: str) -> bool:
    spoken = split_reasoning(reply)[1].replace(question, "")
    if len(target) == 1 and target.isalpha():
        # A multiple-choice letter must not be taken for the article "a".
        return bool(re.search(rf"(?<!\w){re.escape(target)}(?:[).:,]|\s*$)", spoken, re.MULTILINE))
    return find_phrase(target, spoken) is not None
